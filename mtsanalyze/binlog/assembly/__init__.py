"""These modules put transactions together from their parts, by rules that binary logs and their text share."""
