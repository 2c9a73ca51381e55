from mtsanalyze.diagnosis import now as diagnosis

__all__ = ["diagnosis"]
