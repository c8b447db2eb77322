"""The report as one HTML page that loads nothing else. Its plots are inline SVG."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import jinja2

from sayable_training.evaluation.report import BASE, Exchange, Measure, Report

PLOTTED = ("lur", "cut_off", "words", "reading_ease", "similarity", "reward", "obeys", "recalls", "json")
FLAWS = {"lur": "list", "markup": "markup", "cut_off": "cut off", "empty": "empty"}
_DRIFT = 0.15
_BINS = 24


@dataclass(frozen=True)
class Dot:
    """One model's mean and interval, as percentages of the plot's width."""

    name: str
    label: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Plot:
    measure: Measure
    dots: list[Dot]
    start: str
    end: str


@dataclass(frozen=True)
class Histogram:
    bin_words: int
    heights: dict[str, list[float]]  # by model name, as percentages of the tallest bar
    counts: dict[str, list[int]]


def render_page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).with_name("templates"), Path(__file__).parents[1]]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        report=report,
        base=BASE,
        flaws=FLAWS,
        colours={name: f"model-{min(number, 2 + (number - 2) % 5)}" for number, name in enumerate(report.results)},
        plots=[_plot(report, measure) for measure in report.measures if measure.key in PLOTTED],
        histogram=_histogram(report),
        tags=lambda exchange: _tags(exchange, report),
    )


def _tags(exchange: Exchange, report: Report) -> list[str]:
    """The page's filters that show this exchange."""
    base = exchange.replies[BASE].values
    adapters = [exchange.replies[name].values for name in report.verdicts]
    if check := exchange.check:
        tags = {"probe": True, "lost": any(own[check] < base[check] for own in adapters)}
    else:
        tags = {
            "prompt": True,
            "flawed": any(own[key] for own in adapters for key in FLAWS),
            "drifted": any(own.get("similarity", 0) < base.get("similarity", 0) - _DRIFT for own in adapters),
        }
    return [tag for tag, applies in tags.items() if applies]


def _plot(report: Report, measure: Measure) -> Plot:
    spans = {
        name: (mean.value, mean.value if mean.low is None else mean.low, mean.value if mean.high is None else mean.high)
        for name, result in report.results.items()
        if (mean := result.estimates.get(measure.key))
    }
    ends = [end for span in spans.values() for end in span]
    start, end = (0.0, 1.0) if measure.is_rate else _round_range(min(ends), max(ends))
    dots = [
        Dot(name, measure.show(span[0]), *(round(100 * (x - start) / (end - start), 1) for x in span))
        for name, span in spans.items()
    ]
    return Plot(measure, dots, *(("0%", "100%") if measure.is_rate else (f"{start:g}", f"{end:g}")))


def _round_range(low: float, high: float) -> tuple[float, float]:
    step = 10 ** math.floor(math.log10((high - low) / 2 or 1))
    return math.floor(low / step) * step, (math.floor(high / step) + 1) * step


def _histogram(report: Report) -> Histogram:
    replies = [exchange.replies for exchange in report.exchanges if exchange.check is None]
    words = {name: [reply[name].values["words"] for reply in replies] for name in report.results}
    bin_words = 5 * (int(max(map(max, words.values())) // (5 * _BINS)) + 1)
    tallies = {name: Counter(int(count // bin_words) for count in counts) for name, counts in words.items()}
    counts = {name: [tally[place] for place in range(_BINS)] for name, tally in tallies.items()}
    tallest = max(map(max, counts.values()))
    heights = {name: [round(100 * count / tallest, 1) for count in own] for name, own in counts.items()}
    return Histogram(bin_words, heights, counts)
