"""The report as text."""

import io
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sayable_training.evaluation.intervals import Estimate
from sayable_training.study.preferences import MATCHED_WORDS, Matchup, Tally
from sayable_training.study.ratings import Rating
from sayable_training.study.report import Report, Results

_TITLES = {"listen": "Listening", "read": "Reading"}
_MATCHUPS_IN_FULL = 3
_LOG_WIDTH = 200
_SHORT_NAMES = {"helpfulness": "helpful", "informativeness": "inform.", "understandability": "underst."}
_TALLY_COLUMNS = ("n", "Win", "Tie", "Loss", "Wins, no ties", "p", "h")


def print_report(report: Report) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a rater's name may be in any script
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _LOG_WIDTH
    parts: list[Text | Table] = [_text(note, "yellow") for note in report.notes]
    for mode, results in report.modes.items():
        parts += [Text(), _text(f"{_TITLES[mode]}: {results.judgments} judgments of {results.pairs} pairs", "bold")]
        parts += _results(results)
    if report.ratings:
        parts += _ratings(report.ratings)
    for part in [
        *parts,
        _raters(report),
        _text("Brackets and ± give 95% intervals. p is exact for wins, and h is against chance.", "dim"),
    ]:
        console.print(part)


def _results(results: Results) -> list[Text | Table]:
    parts: list[Text | Table] = []
    # A grid's systems have long names, so its matchups go by rank.
    ranks = {name: f"#{rank}" for rank, name in enumerate(results.systems, 1)}
    if len(ranks) > 2:
        ranked = {f"{ranks[name]} {name}": tally for name, tally in results.systems.items()}
        parts.append(_tallies("Against all others", ranked))
    if len(results.matchups) <= _MATCHUPS_IN_FULL:
        for matchup in results.matchups:
            parts += [Text(), _verdict(matchup), _record(matchup), *_length(matchup), _controls(matchup)]
    else:
        places = {name: place for place, name in enumerate(ranks)}
        met = sorted(results.matchups, key=lambda one: (places[one.system], places[one.other]))
        parts.append(_tallies("Matchup", {f"{ranks[one.system]} vs {ranks[one.other]}": one.overall for one in met}))
        parts += [_verdict(matchup) for matchup in results.matchups if matchup.winner]
        parts.append(_text("Matchups with no verdict here have no clear winner. --json has every control for each."))
    parts.append(_tallies("Bias", {"The shorter reply": results.shorter_wins, "The first reply": results.first_wins}))
    agreements = {"Which reply": results.agreement_on_choice, "Win, tie or loss": results.agreement_on_outcome}
    rows = [
        (name, str(one.pairs), f"{one.observed:.1%}", _number(one.fleiss_kappa), _number(one.krippendorff_alpha))
        for name, one in agreements.items()
        if one
    ]
    header = ("Agreement on", "Pairs", "Observed", "Fleiss' kappa", "Krippendorff's alpha")
    return [*parts, _table(header, rows) if rows else _text("No pair has two raters, so agreement is unknown.")]


def _verdict(matchup: Matchup) -> Text:
    evidence = f"(one vote a prompt, Holm-adjusted p {_p(matchup.p_adjusted)})"
    if matchup.winner is None:
        return _text(f"No clear winner between {matchup.system} and {matchup.other} {evidence}.", "bold yellow")
    loser = matchup.other if matchup.winner == matchup.system else matchup.system
    return _text(f"{matchup.winner} is preferred to {loser} {evidence}.", "bold green")


def _record(matchup: Matchup) -> Text:
    one = matchup.overall
    effect = "" if one.h is None else f" Cohen's h is {one.h:.3f} ({one.h_low:.2f} to {one.h_high:.2f})."
    return _text(f"{matchup.system} won {one.wins}, tied {one.ties} and lost {one.losses}.{effect}")


def _length(matchup: Matchup) -> list[Text]:
    direction = "shorter" if matchup.word_gap < 0 else "longer"
    lines = [f"{matchup.system} is {abs(matchup.word_gap):.1f} words {direction} on average."]
    if one := matchup.length_correlation:
        lines.append(
            f"Its extra words against its votes: r {one.r:.2f} ({one.low:.2f} to {one.high:.2f}), p {_p(one.p)}."
        )
    return [_text(line) for line in lines]


def _controls(matchup: Matchup) -> Table:
    rows = {
        "All judgments": matchup.overall,
        "Neither false": matchup.neither_false,
        "Equally factual": matchup.equally_factual,
        f"Within {MATCHED_WORDS} words": matchup.length_matched,
        "Forced choice": matchup.forced_choice,
        "One vote a prompt": matchup.by_prompt,
    }
    return _tallies(f"{matchup.system} vs {matchup.other}", rows)


def _tallies(title: str, tallies: Mapping[str, Tally]) -> Table:
    rows = []
    for name, one in tallies.items():
        counts = (one.wins, one.ties, one.losses)
        cells = [str(sum(counts)), *(f"{count / sum(counts):.0%}" for count in counts if any(counts))]
        if one.share is not None:
            cells += [f"{one.share:.1%} ({one.low:.0%}-{one.high:.0%})", _p(one.p), f"{one.h:.3f}"]
        rows.append([name, *cells])
    return _table((title, *_TALLY_COLUMNS), rows)


def _ratings(ratings: Mapping[str, Rating]) -> list[Table]:
    first = next(iter(ratings.values()))
    overall = [
        (name, _mean(one.means["listen"]), _mean(one.means["read"]), _mean(one.listen_minus_read), _p(one.p))
        for name, one in ratings.items()
    ]
    by_system = [
        (
            f"{system}, {_TITLES[mode].lower()}",
            *(_number(_value(one.systems[system][mode])) for one in ratings.values()),
        )
        for system, modes in first.systems.items()
        for mode, mean in modes.items()
        if mean
    ]
    return [
        _table(("Rating, 0 to 2", "Listening", "Reading", "Difference", "p"), overall),
        _table(("By system", *(_SHORT_NAMES.get(name, name) for name in ratings)), by_system),
    ]


def _raters(report: Report) -> Table:
    rows = [
        (
            one.name,
            str(one.judgments),
            f"{one.checks_passed} of {one.checks}",
            _number(one.median_seconds, ".0f"),
            _number(one.agreement, ".0%"),
            "yes" if one.counted else "no",
        )
        for one in report.raters
    ]
    return _table(("Rater", "Judgments", "Checks passed", "Median seconds", "Agrees", "Counted"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for number, title in enumerate(header):
        table.add_column(_text(title), justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _text(text: str, style: str = "") -> Text:
    """Names come from users, so they are neither Rich's markup nor the terminal's codes."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text), style)


def _mean(mean: Estimate | None) -> str:
    interval = f" ±{mean.value - mean.low:.2f}" if mean and mean.low is not None else ""
    return _number(_value(mean)) + interval


def _value(mean: Estimate | None) -> float | None:
    return mean.value if mean else None


def _number(value: float | None, spec: str = ".2f") -> str:
    return "-" if value is None else format(value, spec)


def _p(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else _number(value, ".3f")
