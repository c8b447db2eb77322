"""The sequential test that judges a canary. It may be asked after every reply, and needs only counts that add up.

It counts conversations, since those are what is drawn at random: one caller who keeps asking for lists is one case.
`loadtest/rollout_simulation.py` measures its error rates.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sayable_server.rollout.faults import Fault

Verdict = Literal["promoted", "rolled_back"]

# A likelihood ratio reaches 1/p by chance with a probability of about p at most, however often one looks.
# These add up to well under the 1% that false alarms may take, since the rates are fitted and not known.
_CHANCE = {fault: 1 / 250 if fault is Fault.LIST else 1 / 4000 for fault in Fault}
_WORSE_BY = (1.5, 4, 12, 30)  # The odds ratios that "worse" may mean.
_CLEARING_DEVIATIONS = 2.5
_OUTAGE = 0.1


class Rate(NamedTuple):
    faulty: int
    total: int

    @property
    def share(self) -> float:
        return self.faulty / self.total if self.total else 0.0

    def __str__(self) -> str:
        return f"{self.faulty} of {self.total}"


@dataclass
class Side:
    """The conversations on one version, and how many of them had each fault."""

    faults: dict[int, Fault] = field(default_factory=dict)
    counts: Counter[Fault] = field(default_factory=Counter)

    def add(self, conversation: int, faults: Fault) -> bool:
        """Whether this was news. Adding the same again changes nothing, so gateways can pool what they saw."""
        known = self.faults.get(conversation)
        if known is not None and faults in known:
            return False
        self.faults[conversation] = faults if known is None else known | faults
        self.counts.update(faults if known is None else faults & ~known)
        return True

    def rate(self, fault: Fault) -> Rate:
        return Rate(self.counts[fault], len(self.faults))


@dataclass
class Evidence:
    canary: Side = field(default_factory=Side)
    live: Side = field(default_factory=Side)

    def to_rollback(self, fault: Fault) -> float:
        """From 0 to 1: how far the evidence has come that the canary has this fault more often."""
        canary, live = self.canary.rate(fault), self.live.rate(fault)
        if not live.total or canary.share <= live.share:
            return 0.0
        equal = _log_likelihood(canary, live, 1)
        ratios = [math.exp(min(_log_likelihood(canary, live, odds) - equal, 50)) for odds in _WORSE_BY]
        return min(1.0, math.log(max(sum(ratios) / len(ratios), 1)) / -math.log(_CHANCE[fault]))

    def is_cleared(self, fault: Fault) -> bool:
        """Whether the canary is confidently within 5 points, plus a quarter of the live rate, of the live version."""
        canary, live = self.canary.rate(fault), self.live.rate(fault)
        # Two versions that both fail are equal, but have shown nothing.
        if not (canary.total and live.total) or (fault is Fault.ERROR and canary.share > _OUTAGE):
            return False
        # Newcombe's bound on a difference.
        doubt = math.hypot(_wilson(canary, 1) - canary.share, _wilson(live, -1) - live.share)
        return canary.share - live.share + doubt < 0.05 + live.share / 4

    def judge(self) -> tuple[Verdict, str] | None:
        """What to do and why, once that is known."""
        for fault in Fault:
            if self.to_rollback(fault) == 1:
                return "rolled_back", f"The canary is worse. {self._figures(fault)}"
        if all(map(self.is_cleared, Fault)):
            return "promoted", f"The canary is no worse on any fault. {self._figures(Fault.LIST)}"
        return None

    def _figures(self, fault: Fault) -> str:
        canary, live = self.canary.rate(fault), self.live.rate(fault)
        return f"Conversations with the fault `{fault.label}`: {canary}, against {live} on the live version."


def _log_likelihood(canary: Rate, live: Rate, odds: float) -> float:
    """Of the counts, under the pair of rates with this odds ratio that fits them best."""
    faulty = canary.faulty + live.faulty
    # How many of the faults such rates would put on the canary: the root of a quadratic.
    linear = odds * (canary.total + faulty) + live.total - faulty
    constant = odds * canary.total * faulty
    expected = 2 * constant / (linear + math.sqrt(linear**2 - 4 * (odds - 1) * constant))
    return _binomial(canary, expected / canary.total) + _binomial(live, (faulty - expected) / live.total)


def _binomial(rate: Rate, chance: float) -> float:
    return rate.faulty * math.log(chance) + (rate.total - rate.faulty) * math.log1p(-chance)


def _wilson(rate: Rate, direction: int) -> float:
    """One end of Wilson's interval."""
    z = _CLEARING_DEVIATIONS
    spread = z * math.sqrt(rate.faulty * (1 - rate.share) + z**2 / 4)
    return (rate.faulty + z**2 / 2 + direction * spread) / (rate.total + z**2)
