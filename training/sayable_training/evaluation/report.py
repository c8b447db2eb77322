"""What an evaluation found. `report.json` is these classes, field for field."""

from dataclasses import dataclass
from typing import Literal

from sayable_training.data import Message
from sayable_training.evaluation.intervals import Estimate

FORMAT = 1
BASE = "base"
PROMPTED = "prompted"

Status = Literal["pass", "unsure", "fail"]


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    group: str
    better: int  # 1 if more is better, -1 if less is, 0 if it depends
    is_rate: bool = False
    digits: int = 1

    def show(self, value: float) -> str:
        return self._number(value, "") + ("%" if self.is_rate else "")

    def show_change(self, value: float) -> str:
        """A change in a rate is in percentage points."""
        return self._number(value, "+")

    def show_interval(self, estimate: Estimate) -> str:
        if estimate.low is None or estimate.high is None:
            return ""
        return f"({self._number(estimate.low, '')} to {self._number(estimate.high, '')})"

    def _number(self, value: float, sign: str) -> str:
        return f"{value * (100 if self.is_rate else 1):{sign}z.{self.digits}f}"


@dataclass(frozen=True)
class Finding:
    status: Status
    text: str


@dataclass(frozen=True)
class Verdict:
    decision: Literal["push", "unsure", "do not push"]
    findings: list[Finding]

    @property
    def push(self) -> bool:
        return self.decision == "push"

    def headline(self, name: str) -> str:
        return {
            "push": f"Push {name}.",
            "unsure": f"Don't push {name} yet: the evidence is too thin.",
            "do not push": f"Don't push {name}.",
        }[self.decision]


@dataclass(frozen=True)
class Result:
    """One model's figures, by measure key. A measure that applied to no prompt is absent."""

    estimates: dict[str, Estimate]
    differences: dict[str, Estimate]  # from the base, paired by prompt


@dataclass(frozen=True)
class ScoredReply:
    text: str
    values: dict[str, float]


@dataclass(frozen=True)
class Exchange:
    prompt: list[Message]
    reference: str | None
    replies: dict[str, ScoredReply]  # by model name
    check: str | None = None  # the behaviour check that it belongs to


@dataclass(frozen=True)
class Report:
    base_model: str
    settings: dict[str, object]
    prompts: int
    measures: list[Measure]
    results: dict[str, Result]  # by model name, the base first
    verdicts: dict[str, Verdict]  # by adapter name
    notes: list[str]
    exchanges: list[Exchange]
    format: int = FORMAT

    def count(self, measure: Measure) -> int:
        """The prompts that the measure was taken on."""
        return max(mean.count for result in self.results.values() if (mean := result.estimates.get(measure.key)))
