"""The yield of each rule, and the reasons for the rest."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from sayable_training.minimal.pairing import Invalid, Pair, Result
from sayable_training.minimal.rule import Doubt, Skip
from sayable_training.pairs.teacher import Outcome
from sayable_training.tables import markdown, share

K = TypeVar("K")

_KINDS = {Skip: "can't take it", Doubt: "doubtful", Invalid: "invalid"}


@dataclass
class Tally:
    rows: Counter[str] = field(default_factory=Counter)  # those that no rule saw, by reason
    completions: dict[str, Counter[type]] = field(default_factory=lambda: defaultdict(Counter))
    attempts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    reasons: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add_completion(self, rule: str, result: Result) -> None:
        kind = next(kind for kind in (Pair, Invalid, Doubt, Skip) if isinstance(result, kind))
        self.completions[rule][kind] += 1
        if kind in _KINDS:
            self.reasons[rule][f"{_KINDS[kind]}: {result}"] += 1

    def add_attempts(self, outcome: Outcome) -> None:
        for example, tries in zip(outcome.kept, outcome.tries, strict=True):
            self.attempts[example.rule or ""].update(all=1, pairs=1, first=tries == 1)
        for example, _, reason in outcome.dropped:
            self.attempts[example.rule or ""].update(all=1)
            self.reasons[example.rule or ""][f"the teacher's last try: {reason}"] += 1

    def summary(self) -> str:
        sections = []
        if self.completions:
            header = ["Completions", "Rows", "Can't take it", "Doubtful", "Can take it", "Valid pairs", "Yield"]
            rows = [_completion_row(name, counts) for name, counts in _with_total(self.completions)]
            sections.append(markdown(header, rows))
        if self.attempts:
            rows = [
                [name, n["all"], n["pairs"], share(n["pairs"], n["all"]), share(n["first"], n["all"])]
                for name, n in _with_total(self.attempts)
            ]
            sections.append(markdown(["Teacher", "Attempts", "Valid pairs", "Yield", "At the first try"], rows))
        for title, reasons in (*self.reasons.items(), ("Rows skipped", self.rows)):
            if reasons:
                sections.append("\n".join([f"{title}:", *(f"{n:8} {why}" for why, n in reasons.most_common())]))
        return "\n\n".join(sections)


def _with_total(counts: dict[str, Counter[K]]) -> Sequence[tuple[str, Counter[K]]]:
    return [*counts.items(), ("all", sum(counts.values(), Counter()))]


def _completion_row(name: str, counts: Counter[type]) -> list[object]:
    able = counts[Pair] + counts[Invalid]
    return [name, counts.total(), counts[Skip], counts[Doubt], able, counts[Pair], share(counts[Pair], able)]
