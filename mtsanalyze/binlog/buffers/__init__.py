"""These are the buffers and dictionaries that compiled code reads and fills."""
