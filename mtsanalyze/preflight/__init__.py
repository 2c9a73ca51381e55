"""These modules judge a migration before it runs, from a schema and a summary. They read no log."""
