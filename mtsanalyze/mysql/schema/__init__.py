"""These modules supply what the source's tracker knows of a table and the log does not: its unique and foreign keys."""
