"""A live server's logs, over the replication protocol. Nothing here changes anything on the server."""
