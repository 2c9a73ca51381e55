"""A batch job beside the usual load: what the logs show of it, its lag, and the pace that holds."""
