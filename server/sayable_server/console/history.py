"""The last day of the server's own metrics, so that the console needs no Prometheus.

Each time range keeps a few readings of the counters, and a figure is the difference between two of them. So memory is
fixed, a request pays nothing, and the console can't disagree with `/metrics`.
"""

import asyncio
import time
from collections import defaultdict, deque
from typing import NamedTuple

from prometheus_client.registry import Collector

SPANS = (300, 900, 3600, 6 * 3600, 24 * 3600)
POINTS = 30
_TICK = SPANS[0] // POINTS
_SAMPLES = {
    "sayable_requests_total": "requests",
    "sayable_replies_scored_total": "scored",
    "sayable_replies_with_list_total": "lists",
    "sayable_unspeakable_total": "unspeakable",
    "sayable_reply_words_sum": "words",
    "sayable_reading_ease_sum": "ease",
    "sayable_reading_ease_count": "english",
    "sayable_first_sentence_seconds_bucket": "first_sentence",
}

Version = tuple[str, str]
# Keyed by a short name, then the sample's stage, kind, outcome or bucket, such as ("unspeakable", "raw", "emoji").
Counts = dict[tuple[str, ...], float]


class Reading(NamedTuple):
    at: float
    versions: dict[Version, Counts]

    def since(self, earlier: "Reading") -> dict[Version, Counts]:
        """How much each count grew, for each version that had any traffic."""
        return {
            version: {key: max(0, value - before.get(key, 0)) for key, value in counts.items()}
            for version, counts in self.versions.items()
            if counts != (before := earlier.versions.get(version, {})) and any(counts.values())
        }


class History:
    def __init__(self, metrics: Collector) -> None:
        self._metrics = metrics
        self._latest = self._collect()
        self._readings = {span: deque([self._latest], maxlen=POINTS) for span in SPANS}

    def read(self) -> Reading:
        """A removed version leaves the metrics, but its last counts stay while any range has its traffic."""
        now, oldest = self._collect(), self._readings[SPANS[-1]][0].versions
        recent = {version: counts for version, counts in self._latest.versions.items() if oldest.get(version) != counts}
        return Reading(now.at, recent | now.versions)

    def _collect(self) -> Reading:
        at = time.time()
        versions: dict[Version, Counts] = defaultdict(dict)
        for family in self._metrics.collect():
            for sample in family.samples:
                if name := _SAMPLES.get(sample.name):
                    labels = sample.labels
                    rest = (labels[label] for label in ("stage", "kind", "outcome", "le") if label in labels)
                    versions[labels["model"], labels["version"]][name, *rest] = sample.value
        return Reading(at, dict(versions))

    def keep(self, reading: Reading) -> None:
        # Versions with no traffic share their counts with the last reading, so that old ones take no more memory.
        for version, counts in self._latest.versions.items():
            if reading.versions.get(version) == counts:
                reading.versions[version] = counts
        self._latest = reading
        for span, readings in self._readings.items():
            step = span // POINTS
            if reading.at // step > readings[-1].at // step:
                readings.append(reading)

    def readings(self, span: int, now: Reading) -> list[Reading]:
        """A step that has only begun joins the one before it, or its few replies would end each chart in a spike."""
        first, *rest = self._readings[span]
        return [first, *(reading for reading in rest if now.at - reading.at > span / POINTS / 2), now]

    async def sample(self) -> None:
        self.keep(await asyncio.to_thread(self.read))


def until_next_sample() -> float:
    """Just after each tick of the clock, so that the workers of one gateway all show the same steps."""
    return _TICK - time.time() % _TICK + 0.05
