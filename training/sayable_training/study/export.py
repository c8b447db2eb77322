"""Judgments as training pairs, and as a spreadsheet."""

import csv
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from sayable_training.data import Example
from sayable_training.study import attention
from sayable_training.study.judgment import CRITERIA, SIDES, WEIGHTS, Judgment
from sayable_training.study.preferences import grouped

_RATERS = {"listen": "listeners", "read": "readers"}


def training_pairs(judgments: Iterable[Judgment]) -> tuple[list[Example], Counter[str]]:
    """One row for each pair that has a winner, and how many were left out for each reason."""
    rows = []
    left_out: Counter[str] = Counter()
    for group in grouped(judgments, lambda one: one.pair.id).values():
        pair = group[0].pair
        margin = fmean(one.lead(pair.a) for one in group) / max(WEIGHTS.values())
        chosen, rejected = (pair.a, pair.b) if margin > 0 else (pair.b, pair.a)
        flags = Counter(reply for one in group for reply in one.flagged)
        if not margin:
            left_out["tied"] += 1
        elif flags[chosen] > flags[rejected]:
            left_out["won by the reply more often flagged as false"] += 1  # it would reward a pleasant untruth
        else:
            rows.append(
                Example(
                    pair.prompt,
                    chosen=chosen.text,
                    rejected=rejected.text,
                    conversation=pair.conversation,
                    margin=abs(margin),
                    labelled_by=", ".join(sorted({one.labelled_by or _RATERS[one.mode] for one in group})),
                )
            )
    return rows, left_out


def write_spreadsheet(judgments: list[Judgment], kept: list[Judgment], path: Path) -> None:
    counted = set(map(id, kept))
    rows = [_row(one, id(one) in counted) for one in judgments]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:  # Excel needs the mark
        # Every cell is quoted, or a semicolon in a reason would start a new cell where that is the separator.
        writer = csv.DictWriter(file, list(rows[0]), quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)


def _row(one: Judgment, is_counted: bool) -> dict[str, object]:
    row: dict[str, object] = {
        "rater": one.rater,
        "mode": one.mode,
        "counted": is_counted,
        "check_passed": all(attention.results([one])) if one.check else None,
        "winner": one.chosen.config,
        "choice": one.choice,
        "margin": one.margin,
        "reason": one.reason,
        "prompt": one.pair.prompt[-1]["content"],
    }
    for side in SIDES:
        reply = one.pair.reply(side)
        row |= {f"config_{side}": reply.config, side: reply.presented, f"false_{side}": side in one.false_information}
        ratings = one.ratings.get(side, {})
        row |= {f"{name}_{side}": ratings.get(name) for name in CRITERIA}
    details = ("first", "seconds", "time", "voice", "labelled_by")
    return row | {"pair": one.pair.id} | {name: getattr(one, name) for name in details}


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if isinstance(value, str) and unicodedata.normalize("NFKC", value).lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
