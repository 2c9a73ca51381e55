"""The tracker's hashes of each row: Python plans them once per table, compiled code takes them."""
