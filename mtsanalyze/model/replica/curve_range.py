"""The range of a calibrated curve.

A calibration shows that a replica can keep so many workers busy. More may run out of cores, which no log shows, so
the gain beyond that is in doubt. The constants were chosen on benchmarks/runs/tuning.
"""

from collections.abc import Mapping
from dataclasses import replace

from mtsanalyze.records.summary import Calibration, CurvePoint, rounded

_ERROR = 1.1  # within what was measured
_MAY_BE_LOST = 0.6  # of the gain beyond it, as an exponent
_MAY_BE_ADDED = 0.1


def shows_shape(calibration: Calibration) -> bool:
    """One time gives only the scale of the costs, so the curve then keeps the range of an uncalibrated one too."""
    has_ratio = len({point.workers for point in calibration.points}) > 1 and calibration.fits
    return bool(calibration.replica_log) or (has_ratio and not calibration.is_rough)


def with_range(curve: list[CurvePoint], speedups: Mapping[int, float], calibration: Calibration) -> list[CurvePoint]:
    shown = _shown_speedup(speedups, calibration)
    points = []
    for point in curve:
        low, high = range_of(point.workers, point.speedup, shown, calibration.fits)
        low = min(low, point.speedup_low or low)
        high = max(high, point.speedup_high or high)
        points.append(replace(point, speedup_low=rounded(low), speedup_high=rounded(high)))
    return points


def range_of(workers: int, speedup: float, shown: float, fits: bool) -> tuple[float, float]:
    """`shown` is the highest speedup that the replica was seen to reach."""
    if workers == 1:
        return speedup, speedup
    beyond = max(1, speedup / shown)
    # Where the model could not meet the measurements, the replica has already fallen short of it.
    low = speedup / _ERROR / beyond ** (_MAY_BE_LOST if fits else 1)
    return low, max(speedup, min(workers, speedup * _ERROR * beyond**_MAY_BE_ADDED))


def _shown_speedup(speedups: Mapping[int, float], calibration: Calibration) -> float:
    def at(workers: int) -> float:
        return speedups[max(count for count in speedups if count <= workers)]

    if calibration.replica_log:
        return at(calibration.replica_log.workers)
    points = sorted(calibration.points, key=lambda point: point.workers)
    if not points:
        return 1.0
    # The logs that it was fitted to may have been more serial than these.
    measured = at(points[0].workers) * points[0].measured_seconds / min(point.measured_seconds for point in points)
    return min(at(points[-1].workers), measured)
