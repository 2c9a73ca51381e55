"""Comparisons and verdicts: pure functions of summaries."""
