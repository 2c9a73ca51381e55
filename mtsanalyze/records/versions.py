"""The versions of what is saved. Each answers one question."""

# Can this file be read? It rises when the saved analysis changes shape; saved/ migrates every earlier one.
FORMAT_VERSION = 2

# Is a baseline's curve comparable? It rises when the same logs and settings would give another curve.
MODEL_VERSION = 3

# Can stored rows be used again? It rises when a log would give other columns. Logs that are left are then read again.
ROWS_VERSION = 4

# Can a stored tally be used again? It rises when any figure of a tally would come out otherwise, a cause's included.
TALLY_VERSION = 7
