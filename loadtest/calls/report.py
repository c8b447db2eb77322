"""A load test's figures, as a table, JSON and a plot."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

import sayable
from loadtest.caller import percentile
from loadtest.calls.traffic import Step

FORMAT = 1
PERCENTS = (50, 95, 99)
SATURATED = 0.85  # Past this share of a core, the load test delays its own readings.

Percentiles = dict[str, float | None]


@dataclass(frozen=True)
class Figures:
    rate: float
    calls: int
    calls_at_once: float
    replies: int
    barge_ins: int
    errors: dict[str, int]
    first_text_ms: Percentiles
    first_sentence_ms: Percentiles
    gap_ms: Percentiles
    raw_lur: float | None
    spoken_lur: float | None
    reply_seconds: float | None  # from the request to the last token
    speech_seconds: float | None
    own_cpu: float

    @classmethod
    def of(cls, step: Step) -> "Figures":
        whole = [reply for reply in step.heard if reply.finished]
        spoken = [sayable.score(reply.text) for reply in whole]
        # A server that gives no details has made no repairs that we know of.
        raw = [sayable.score(r.raw) if r.raw else score for r, score in zip(whole, spoken, strict=True)]
        return cls(
            rate=step.rate,
            calls=step.calls,
            calls_at_once=round(step.calls_at_once, 1),
            replies=len(whole),
            barge_ins=len(step.heard) - len(whole),
            errors=dict(step.errors),
            first_text_ms=_spread([reply.first_text_seconds for reply in step.heard]),
            first_sentence_ms=_spread([reply.first_sentence_seconds for reply in whole]),
            gap_ms=_spread([gap for reply in step.heard for gap in reply.gaps]),
            raw_lur=_mean([score.has_list for score in raw]),
            spoken_lur=_mean([score.has_list for score in spoken]),
            reply_seconds=_mean([reply.total_seconds for reply in whole]),
            speech_seconds=_mean([score.seconds for score in spoken]),
            own_cpu=round(step.own_cpu, 2),
        )

    def holds(self, budget_ms: float) -> bool:
        slow = self.first_sentence_ms["p95"]
        return not self.errors and slow is not None and slow <= budget_ms


def calls_held(steps: Sequence[Figures], budget_ms: float) -> float:
    return max((step.calls_at_once for step in steps if step.holds(budget_ms)), default=0.0)


def table(steps: Sequence[Figures], budget_ms: float) -> str:
    def times(spread: Percentiles) -> str:
        return " / ".join(shown(value, ".0f") for value in spread.values())

    lines = [
        "| Calls a second | At once | Replies | First text | First sentence | Gap | Raw LUR | Spoken LUR | Errors |",
        "|---" * 9 + "|",
    ]
    for step in steps:
        errors = ", ".join(f"{count} {kind}" for kind, count in step.errors.items()) or "0"
        cells = [f"{step.rate:g}", f"{step.calls_at_once:g}", str(step.replies), times(step.first_text_ms)]
        cells += [times(step.first_sentence_ms), times(step.gap_ms)]
        cells += [shown(step.raw_lur, ".1%"), shown(step.spoken_lur, ".1%"), errors]
        lines.append(f"| {' | '.join(cells)} |")
    lines += ["", "Times are in ms, at p50 / p95 / p99."]
    budget = f"no error, and a first sentence within {budget_ms:g} ms at p95"
    lines.append(f"Most calls held with {budget}: {calls_held(steps, budget_ms):g}.")
    if steps[-1].holds(budget_ms):
        lines.append("The highest rate held too, so the server may hold more. Add a higher --rate.")
    if any(step.own_cpu > SATURATED for step in steps):
        lines.append("The load test filled its own core, so some of the delay is its own.")
    return "\n".join(lines)


def shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def write_json(steps: Sequence[Figures], budget_ms: float, path: Path) -> None:
    held = {"budget_ms": budget_ms, "calls_held": calls_held(steps, budget_ms)}
    path.write_text(json.dumps({"format": FORMAT, **held, "steps": list(map(asdict, steps))}, indent=2) + "\n")


def write_plot(steps: Sequence[Figures], budget_ms: float, path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(10, 4), layout="constrained")
    text, sentence = figure.subplots(1, 2, sharey=True)
    for axes, title, spreads in (
        (text, "Time to first text", [step.first_text_ms for step in steps]),
        (sentence, "Time to first sentence", [step.first_sentence_ms for step in steps]),
    ):
        for name in spreads[0]:
            axes.plot([step.calls_at_once for step in steps], [spread[name] for spread in spreads], "o-", label=name)
        axes.set(title=title, xlabel="Calls at once", xlim=0)
        axes.grid(alpha=0.3)
    sentence.axhline(budget_ms, color="grey", linestyle="--", label="budget")
    sentence.legend()
    text.set(ylabel="ms", ylim=0)
    figure.savefig(path, dpi=120)


def _spread(seconds: list[float]) -> Percentiles:
    milliseconds = sorted(round(value * 1000, 1) for value in seconds)
    return {f"p{percent}": percentile(milliseconds, percent) for percent in PERCENTS}


def _mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 4) if values else None
