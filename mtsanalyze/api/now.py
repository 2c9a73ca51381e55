from mtsanalyze.logs.live.sampling import SAMPLE_SECONDS, observe

__all__ = ["SAMPLE_SECONDS", "observe"]
