"""What a study found. `sayable study report --json` prints these classes as they are."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from sayable_training.study import agreement, attention, preferences, ratings
from sayable_training.study.judgment import MODES, Judgment, Mode
from sayable_training.study.preferences import Matchup, Tally, grouped


@dataclass(frozen=True)
class Rater:
    name: str
    judgments: int
    checks: int
    checks_passed: int
    counted: bool
    median_seconds: float | None
    agreement: float | None


@dataclass(frozen=True)
class Results:
    """Of one mode. Listening and reading are never pooled."""

    judgments: int
    pairs: int
    systems: dict[str, Tally]
    matchups: list[Matchup]
    shorter_wins: Tally
    first_wins: Tally
    agreement_on_choice: agreement.Agreement | None
    agreement_on_outcome: agreement.Agreement | None


@dataclass(frozen=True)
class Report:
    modes: dict[Mode, Results]
    ratings: dict[str, ratings.Rating]
    raters: list[Rater]
    notes: list[str]


def counted(judgments: list[Judgment], keep_inattentive: bool = False) -> list[Judgment]:
    """Without the attention checks, and without the raters who failed them."""
    raters = grouped(judgments, lambda one: one.rater)
    trusted = {name for name, own in raters.items() if attention.is_attentive(attention.results(own))}
    return [one for one in judgments if not one.check and (keep_inattentive or one.rater in trusted)]


def make_report(judgments: list[Judgment], kept: list[Judgment]) -> Report:
    """On `kept`, the judgments that count. The others still show in the table of raters."""
    by_mode = grouped(kept, lambda one: one.mode)
    agreeing, trusted = agreement.by_rater(kept), {one.rater for one in kept}
    raters = []
    for name, own in sorted(grouped(judgments, lambda one: one.rater).items()):
        passes = attention.results(own)
        times = [one.seconds for one in own if one.seconds is not None and not one.check]
        pace = median(times) if times else None
        raters.append(
            Rater(name, len(own) - len(passes), len(passes), sum(passes), name in trusted, pace, agreeing.get(name))
        )
    modes = {mode: _results(by_mode[mode]) for mode in MODES if mode in by_mode}
    return Report(modes, ratings.summarise(kept), raters, _notes(kept, raters))


def _results(judgments: list[Judgment]) -> Results:
    return Results(
        judgments=len(judgments),
        pairs=len({one.pair.id for one in judgments}),
        systems=preferences.systems(judgments),
        matchups=preferences.matchups(judgments),
        shorter_wins=preferences.shorter_wins(judgments),
        first_wins=preferences.first_wins(judgments),
        agreement_on_choice=agreement.on_choice(judgments),
        agreement_on_outcome=agreement.on_outcome(judgments),
    )


def _notes(kept: list[Judgment], raters: list[Rater]) -> list[str]:
    sources = Counter(one.labelled_by for one in kept if one.labelled_by)
    notes = [f"{count} of {len(kept)} judgments are labelled by {by}, not by people." for by, count in sources.items()]
    if failed := [rater for rater in raters if rater.judgments and not rater.counted]:
        notes.append(
            f"Left out for failed attention checks: {len(failed)} of {len(raters)} raters, with "
            f"{sum(rater.judgments for rater in failed)} judgments. --keep-inattentive counts them."
        )
    if len(voices := sorted({one.voice for one in kept if one.voice})) > 1:
        notes.append(f"The judgments were made with different voices: {', '.join(voices)}.")
    return notes
