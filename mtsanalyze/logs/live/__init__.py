"""This package reads a live server's logs and state. Nothing here changes anything on the server."""
