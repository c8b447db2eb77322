"""Who wins: tallies with their exact tests, and the controls for false information, length and repeated prompts."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

from scipy import stats

from sayable_training.data.example import digest
from sayable_training.study.judgment import Judgment, Reply

LEVEL = 0.05
MATCHED_WORDS = 5

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Tally:
    """The figures after the counts leave ties out, and are None if nothing is left. Intervals are 95%."""

    wins: int
    ties: int
    losses: int
    share: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    h: float | None = None
    h_low: float | None = None
    h_high: float | None = None


@dataclass(frozen=True)
class Correlation:
    r: float
    low: float
    high: float
    p: float
    pairs: int


@dataclass(frozen=True)
class Matchup:
    """Every tally is from the side of `system`."""

    system: str
    other: str
    overall: Tally
    neither_false: Tally
    equally_factual: Tally
    length_matched: Tally
    forced_choice: Tally
    by_prompt: Tally
    word_gap: float
    length_correlation: Correlation | None
    p_adjusted: float | None = None  # of `by_prompt`, allowing for the number of matchups
    winner: str | None = None


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def sign(number: float) -> int:
    return (number > 0) - (number < 0)


def cohens_h(share: float) -> float:
    """The effect size against chance."""
    return 2 * math.asin(math.sqrt(share)) - math.pi / 2


def tally(leads: Iterable[float]) -> Tally:
    """The exact two-sided binomial test, with the Clopper-Pearson interval, which never contradicts it."""
    counts = Counter(map(sign, leads))
    wins, ties, losses = counts[1], counts[0], counts[-1]
    if not wins + losses:
        return Tally(wins, ties, losses)
    test = stats.binomtest(wins, wins + losses)
    share, (low, high) = wins / (wins + losses), map(float, test.proportion_ci())
    return Tally(wins, ties, losses, share, low, high, float(test.pvalue), *map(cohens_h, (share, low, high)))


def holm(values: Sequence[float]) -> list[float]:
    """P-values raised so that the chance of any false finding among them stays at the level of one."""
    adjusted, highest = [1.0] * len(values), 0.0
    for rank, index in enumerate(sorted(range(len(values)), key=values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(values) - rank) * values[index]))
    return adjusted


def systems(judgments: Iterable[Judgment]) -> dict[str, Tally]:
    """Each system against all that it met, best first."""
    leads = defaultdict(list)
    for one in filter(_is_contest, judgments):
        for reply in (one.pair.a, one.pair.b):
            leads[reply.config].append(one.lead(reply))
    ranked = sorted(leads, key=lambda name: (-fmean(map(sign, leads[name])), name))
    return {name: tally(leads[name]) for name in ranked}


def matchups(judgments: Iterable[Judgment]) -> list[Matchup]:
    groups = grouped(filter(_is_contest, judgments), lambda one: tuple(reply.config for reply in one.pair.ordered))
    found = [_matchup(groups[names], *names) for names in sorted(groups)]
    adjusted = holm([1.0 if matchup.by_prompt.p is None else matchup.by_prompt.p for matchup in found])
    return [
        replace(matchup, p_adjusted=p, winner=_leader(matchup) if p < LEVEL else None)
        for matchup, p in zip(found, adjusted, strict=True)
    ]


def shorter_wins(judgments: Iterable[Judgment]) -> Tally:
    unequal = (one for one in judgments if one.pair.a.words != one.pair.b.words)
    return tally(one.lead(min(one.pair.ordered, key=lambda reply: reply.words)) for one in unequal)


def first_wins(judgments: Iterable[Judgment]) -> Tally:
    return tally(one.lead(one.pair.reply(one.first)) for one in judgments)


def _is_contest(judgment: Judgment) -> bool:
    return judgment.pair.a.config != judgment.pair.b.config


def _leader(matchup: Matchup) -> str:
    return matchup.system if matchup.by_prompt.wins > matchup.by_prompt.losses else matchup.other


def _matchup(judgments: list[Judgment], system: str, other: str) -> Matchup:
    if 2 * sum(one.pair.a.config == other for one in judgments) > len(judgments):
        system, other = other, system  # told from the side that the user's file calls `a`

    def own(one: Judgment) -> Reply:
        return one.pair.a if one.pair.a.config == system else one.pair.b

    def lead(one: Judgment) -> int:
        return one.lead(own(one))

    def gap(one: Judgment) -> int:
        return 2 * own(one).words - one.pair.a.words - one.pair.b.words

    pairs = grouped(judgments, lambda one: one.pair.id).values()
    # Raters who share a prompt aren't independent trials: ten raters on five prompts are five findings, not fifty.
    prompts = grouped(judgments, lambda one: digest(one.pair.prompt)).values()
    gaps = [gap(group[0]) for group in pairs]
    return Matchup(
        system,
        other,
        overall=tally(map(lead, judgments)),
        neither_false=tally(lead(one) for one in judgments if not one.flagged),
        equally_factual=tally(lead(one) for one in judgments if len(one.flagged) != 1),
        length_matched=tally(lead(one) for one in judgments if abs(gap(one)) <= MATCHED_WORDS),
        forced_choice=tally(1 if one.chosen == own(one) else -1 for one in judgments),
        by_prompt=tally(sum(sign(lead(one)) for one in group) for group in prompts),
        word_gap=fmean(gaps),
        length_correlation=_correlation(gaps, [fmean(one.chosen == own(one) for one in group) for group in pairs]),
    )


def _correlation(gaps: Sequence[float], shares: Sequence[float]) -> Correlation | None:
    if len(gaps) < 3 or len(set(gaps)) == 1 or len(set(shares)) == 1:
        return None
    test = stats.pearsonr(gaps, shares)
    low, high = test.confidence_interval()
    return Correlation(float(test.statistic), float(low), float(high), float(test.pvalue), len(gaps))
