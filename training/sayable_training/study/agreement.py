"""How far raters agree on the pairs that they share."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from sayable_training.study.judgment import Judgment
from sayable_training.study.preferences import grouped, sign


@dataclass(frozen=True)
class Agreement:
    pairs: int
    observed: float  # the chance that two raters of a pair gave the same answer
    fleiss_kappa: float | None  # None where everyone always gave one answer, which chance explains as well
    krippendorff_alpha: float | None


def agreement(items: Iterable[Sequence[Hashable]]) -> Agreement | None:
    """From the answers to each item. Kappa weighs items equally and alpha answers; both allow uneven numbers."""
    shared = [Counter(answers) for answers in items if len(answers) > 1]
    if not shared:
        return None
    alike = [sum(n * (n - 1) for n in item.values()) / (item.total() * (item.total() - 1)) for item in shared]
    totals: Counter[Hashable] = Counter()
    for item in shared:
        totals.update(item)
    observed, count = fmean(alike), totals.total()
    if len(totals) == 1:
        return Agreement(len(shared), observed, None, None)
    chance = sum(fmean(item[answer] / item.total() for item in shared) ** 2 for answer in totals)
    differing = 1 - fmean(alike, [item.total() for item in shared])
    differing_by_chance = 1 - sum(n * (n - 1) for n in totals.values()) / (count * (count - 1))
    return Agreement(len(shared), observed, (observed - chance) / (1 - chance), 1 - differing / differing_by_chance)


def on_choice(judgments: Iterable[Judgment]) -> Agreement | None:
    return agreement([one.chosen == one.pair.ordered[0] for one in group] for group in _shared(judgments))


def on_outcome(judgments: Iterable[Judgment]) -> Agreement | None:
    """On win, tie or loss."""
    return agreement([sign(one.lead(one.pair.ordered[0])) for one in group] for group in _shared(judgments))


def by_rater(judgments: Iterable[Judgment]) -> dict[str, float]:
    """How often another rater of the same pair made the rater's choice."""
    shares = defaultdict(list)
    for group in _shared(judgments):
        votes = Counter(one.chosen for one in group)
        for one in group:
            shares[one.rater].append((votes[one.chosen] - 1) / (len(group) - 1))
    return {rater: fmean(values) for rater, values in shares.items()}


def _shared(judgments: Iterable[Judgment]) -> list[list[Judgment]]:
    return [group for group in grouped(judgments, lambda one: (one.pair.id, one.mode)).values() if len(group) > 1]
