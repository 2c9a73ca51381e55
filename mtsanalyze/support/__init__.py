"""This plumbing knows nothing of MySQL."""
