"""The text that mysqlbinlog prints."""
