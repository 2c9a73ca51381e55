"""These modules start and end a Spark of our own."""
