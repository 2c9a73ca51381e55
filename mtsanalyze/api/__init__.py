"""The library: a function for each command, which returns data and raises MtsError."""
