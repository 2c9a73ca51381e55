"""The formats: from the bytes of one log to a row per transaction. Nothing here knows of replicas."""
