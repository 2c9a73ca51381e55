"""The batches that a big transaction is split into, in its advice and so in its gain."""

from mtsanalyze.records.job_plan import serial_pace
from mtsanalyze.records.summary import Costs

_ROWS_PER_BATCH = 100  # unless a calibration says what a row costs


def batch_rows(calibrated: Costs | None, table: str | None) -> int:
    if calibrated is None:
        return _ROWS_PER_BATCH
    own = calibrated.tables.get(table or "")
    return serial_pace(max(own.insert, own.search) if own else calibrated.row)[0]
