"""One run of the analysis."""

from mtsanalyze.spark.job.analysis import Request

__all__ = ["Request"]
