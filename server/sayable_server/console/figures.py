"""Turns readings of the counters into the console's figures."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from math import inf

from sayable_server.console.history import Counts, Reading, Version
from sayable_server.route import UNKNOWN
from sayable_server.wire import Json


def traffic(readings: list[Reading]) -> Json:
    """The figures from the first reading to the last: in all, for each version, and for each step between two."""
    whole = readings[-1].since(readings[0])
    steps = [later.since(earlier) for earlier, later in pairwise(readings)]
    total = _summed(whole.values())
    return {
        "since": readings[0].at,
        "times": [reading.at for reading in readings[1:]],
        "total": _figures(total),
        "repairs": _repairs(total),
        "versions": [
            {
                "model": version[0],
                "version": version[1],
                "total": _figures(whole[version]),
                "steps": [_figures(step[version]) if version in step else None for step in steps],
            }
            for version in sorted(whole.keys() - {(UNKNOWN.model, UNKNOWN.version)}, key=_in_order)
        ],
    }


def _in_order(version: Version) -> tuple[bool, str, int]:
    model, number = version
    return not number.isdigit(), model, -int(number) if number.isdigit() else 0


def _summed(versions: Iterable[Counts]) -> Counts:
    total: Counts = defaultdict(float)
    for counts in versions:
        for key, value in counts.items():
            total[key] += value
    return total


def _figures(counts: Counts) -> Json:
    def mean(part: str, whole: str, stage: str = "raw") -> float | None:
        size = counts.get((whole, stage))
        return round(counts.get((part, stage), 0) / size, 4) if size else None

    waits = sorted((float(key[1]), count) for key, count in counts.items() if key[0] == "first_sentence")
    outcomes = {key[1]: int(count) for key, count in counts.items() if key[0] == "requests"}
    return {
        "requests": sum(outcomes.values()),
        **{outcome: outcomes.get(outcome, 0) for outcome in ("failed", "rejected", "cancelled")},
        "replies": int(counts.get(("scored", "raw"), 0)),
        "raw_lur": mean("lists", "scored"),
        "spoken_lur": mean("lists", "scored", "spoken"),
        "reading_ease": mean("ease", "english"),
        "words": mean("words", "scored"),
        "first_sentence_p50": _quantile(waits, 0.5),
        "first_sentence_p95": _quantile(waits, 0.95),
    }


def _quantile(buckets: list[tuple[float, float]], share: float) -> float | None:
    """As Prometheus estimates it from a histogram's running counts, so that Grafana shows the same figure."""
    rank = share * buckets[-1][1] if buckets else 0
    for (low, below), (high, count) in pairwise([(0.0, 0.0), *buckets]):
        if below < rank <= count:
            return low if high == inf else round(low + (high - low) * (rank - below) / (count - below), 4)
    return None


def _repairs(counts: Counts) -> dict[str, int]:
    """What the model wrote and the caller didn't get, by kind, with the most frequent first."""
    repairs = {
        kind[0] if kind else "list": int(count - counts.get((name, "spoken", *kind), 0))
        for (name, stage, *kind), count in counts.items()
        if name in ("lists", "unspeakable") and stage == "raw"
    }
    return dict(sorted(((kind, count) for kind, count in repairs.items() if count > 0), key=lambda item: -item[1]))
