from mtsanalyze.records.lag import APPLIER_STOPPED, RECEIVER

__all__ = ["APPLIER_STOPPED", "RECEIVER"]
BLOCKING = (APPLIER_STOPPED, "lock", "retries", "replica-stall", RECEIVER, "delayed")
