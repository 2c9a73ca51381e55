"""From logs to a saved analysis: plan the units of work, run them on Spark, and add up their tallies."""
