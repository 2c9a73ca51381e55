"""These modules hash each row's keys. Python plans the hashes once per table, and compiled code takes them."""
