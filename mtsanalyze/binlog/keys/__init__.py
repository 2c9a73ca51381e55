"""The hashes that the source's tracker takes of each row: Python plans them once per table, compiled code takes them."""
