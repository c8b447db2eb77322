"""Means and paired differences, each with a 95% confidence interval."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_Z = statistics.NormalDist().inv_cdf(0.975)

Values = Sequence[float | None]  # one for each prompt; None where a measure doesn't apply


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None  # one value gives no interval for a mean
    high: float | None
    count: int

    @property
    def sign(self) -> int:
        """1 or -1 where the whole interval lies on that side of zero, and otherwise 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)


def estimate(values: Values, *, is_rate: bool) -> Estimate | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    return _wilson(sum(known), len(known)) if is_rate else _student(known)


def difference(values: Values, base: Values, *, is_rate: bool) -> Estimate | None:
    """The mean of `values` minus `base` over the prompts that have both. Pairing removes the prompts' own spread."""
    changes = [one - other for one, other in zip(values, base, strict=True) if one is not None and other is not None]
    if not changes:
        return None
    return _bonett_price(changes.count(1), changes.count(-1), len(changes)) if is_rate else _student(changes)


def _student(values: Sequence[float]) -> Estimate:
    from scipy.special import stdtrit

    mean, count = statistics.fmean(values), len(values)
    if count < 2:
        return Estimate(mean, None, None, count)
    margin = float(stdtrit(count - 1, 0.975)) * statistics.stdev(values) / math.sqrt(count)
    return Estimate(mean, mean - margin, mean + margin, count)


def _wilson(hits: float, count: int) -> Estimate:
    """Unlike the plain normal interval, it stays honest at 0%, which is where a good adapter's LUR lies."""
    centre = (hits + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return Estimate(hits / count, max(0.0, centre - margin), min(1.0, centre + margin), count)


def _bonett_price(gains: int, losses: int, count: int) -> Estimate:
    """The normal interval for paired rates with one gain and one loss added, which keeps it honest on few changes."""
    gain, loss = (gains + 1) / (count + 2), (losses + 1) / (count + 2)
    margin = _Z * math.sqrt((gain + loss - (gain - loss) ** 2) / (count + 2))
    return Estimate((gains - losses) / count, max(-1.0, gain - loss - margin), min(1.0, gain - loss + margin), count)
