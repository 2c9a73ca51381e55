"""The saved analysis: `summary.json`, Parquet under `transactions/`, and `state.json` for the next run."""

SUMMARY, STATE, TRANSACTIONS = "summary.json", "state.json", "transactions"
