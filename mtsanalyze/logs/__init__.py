"""Logs as people keep them: finding, unwrapping and ordering files, and reading them in series."""
