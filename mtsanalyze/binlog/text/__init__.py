"""These modules read the text that mysqlbinlog prints."""
