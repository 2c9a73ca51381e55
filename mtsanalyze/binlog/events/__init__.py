"""One module per kind of event, each opening with its byte layout. Integers are little-endian."""
