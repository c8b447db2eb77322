"""Prometheus metrics. Nothing here runs for a token."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

import sayable
from sayable_server.adapters.index import Adapter, Author, Kind
from sayable_server.chat.deadline import Deadline
from sayable_server.chat.exchange import Exchange, Outcome
from sayable_server.chat.reply import Completion, Reply
from sayable_server.places import Full
from sayable_server.route import Route
from sayable_server.settings import SHARED_METRICS

log = logging.getLogger(__name__)

STAGES = ("raw", "spoken")
LINGER_SECONDS = 120  # So that a removed version's last counts are scraped.

# A listener notices a tenth of a second, so the steps are small from 50 ms to 2 s.
_WAITS = (0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.25, 1.5, 1.75, 2)
_LONG_WAITS = (3, 5, 10, 30)
_DURATIONS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60)


class State(NamedTuple):
    replicas_up: Mapping[str, bool]
    adapters: Mapping[str, Adapter]


class _StateCollector(Collector):
    """The gauges that every worker agrees on, read from the one that is asked."""

    def __init__(self, state: Callable[[], State]) -> None:
        self._state = state

    def collect(self) -> Iterator[GaugeMetricFamily]:
        up, adapters = self._state()
        live = {name: adapter.live.number for name, adapter in adapters.items() if adapter.live}
        canaries = {name: adapter.canary for name, adapter in adapters.items() if adapter.canary}
        versions = {name: canary.version for name, canary in canaries.items()}
        shares = {name: canary.share for name, canary in canaries.items()}
        yield GaugeMetricFamily("sayable_engine_up", "1 while any replica answers.", any(up.values()))
        yield _gauge("replica_up", "1 while this replica answers.", "replica", up)
        yield _gauge("adapter_live_version", "The version that a name points at.", "model", live)
        yield _gauge("adapter_canary_version", "The version that is on trial.", "model", versions)
        yield _gauge("adapter_canary_share", "The share of conversations that the canary gets.", "model", shares)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"sayable_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class Metrics:
    """`exported` is the registry to read: with several workers, it adds up all of theirs."""

    def __init__(self, replicas: Sequence[str], state: Callable[[], State]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = self.exported = CollectorRegistry()
        if SHARED_METRICS in os.environ:
            self.exported = CollectorRegistry()
            MultiProcessCollector(self.exported)  # type: ignore[no-untyped-call]
        else:
            ProcessCollector(registry=self.exported)
        self.exported.register(_StateCollector(state))
        counter, histogram, total = self.counter, self.histogram, self._total
        self._state = state
        self._by_version: list[Counter | Histogram] = []
        self._series: dict[tuple[str, str], _Series] = {}
        self._missing_since: dict[tuple[str, str], float] = {}

        self.in_flight = self._level("requests_in_flight", "Chat requests being served.")
        on_replicas = self._level("replica_requests_in_flight", "Chat requests on a replica.", "replica")
        self.on_replica = {name: on_replicas.labels(name) for name in replicas}
        self.shed = total("requests_shed", "Chat requests refused at the concurrency limit.")
        self.restarts = total("engine_restarts", "Times that a managed engine stopped and was started again.")
        self.failovers = total("failovers", "Requests that a replica failed, and another took over.", "replica")
        self.captures = total("captures", "Replies that were to be captured.", "outcome")
        for name in replicas:
            self.failovers.labels(name)
        for outcome in ("stored", "dropped", "failed"):
            self.captures.labels(outcome)

        self.changes = total("adapter_changes", "Changes that this gateway made to a name.", "model", "change", "by")
        self.loads = counter("adapter_loads", "Attempts to load an adapter version into the engine.", "outcome")
        self.load_time = histogram("adapter_load_seconds", "Time to load and warm an adapter version.", _DURATIONS)

        self.requests = counter("requests", "Chat requests, by how they ended.", "outcome")
        self.tokens = counter("tokens", "Prompt and completion tokens.", "kind")
        self.duration = histogram("request_seconds", "Time to the end of a completed request.", _DURATIONS)
        self.first_text = histogram("first_text_seconds", "Time to a stream's first text.", _WAITS + _LONG_WAITS)
        self.first_sentence = histogram(
            "first_sentence_seconds", "Time to a stream's first whole sentence.", _WAITS + _LONG_WAITS
        )
        self.deadlines = counter("deadlines_exceeded", "Times that a replica stalled on a request.", "deadline")
        self.cut_off = counter("replies_cut_off", "Replies that ran into the token limit.")

        self.scored = counter("replies_scored", "Finished replies that were meant to be spoken.", "stage")
        self.with_list = counter("replies_with_list", "Scored replies that hold a list.", "stage")
        self.with_markup = counter("replies_with_unspeakable", "Scored replies with other unspeakable text.", "stage")
        self.empty = counter("replies_empty", "Scored replies with nothing to say and no tool call.", "stage")
        self.list_items = counter("list_items", "List items in scored replies.", "stage")
        self.unspeakable = counter("unspeakable", "Unspeakable text other than lists, by kind.", "stage", "kind")
        self.markers = counter("discourse_markers", "Discourse markers in scored replies.", "stage")
        self.sentences = counter("sentences", "Sentences in scored replies.", "stage")
        self.words = histogram("reply_words", "Words in a reply.", (10, 20, 30, 45, 60, 90, 120, 200, 400), "stage")
        self.speech = histogram("speech_seconds", "Estimated time to say a reply.", (2, 5, 10, 15, 20, 30, 60), "stage")
        self.ease = histogram("reading_ease", "Flesch reading ease, from 0.", (30, 50, 60, 70, 80, 90, 100), "stage")

    def _level(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"sayable_{name}", meaning, labels, registry=self.registry, multiprocess_mode="livesum")

    def _total(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"sayable_{name}", meaning, labels, registry=self.registry)

    def counter(self, name: str, meaning: str, *labels: str) -> Counter:
        self._by_version.append(counter := self._total(name, meaning, "model", "version", *labels))
        return counter

    def histogram(self, name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
        names = ("model", "version", *labels)
        histogram = Histogram(f"sayable_{name}", meaning, names, buckets=buckets, registry=self.registry)
        self._by_version.append(histogram)
        return histogram

    def series(self, route: Route) -> "_Series":
        """A route's series. They all start at zero, since `increase` misses the event that creates one."""
        key = route.model, route.version
        if key not in self._series:
            self._series[key] = _Series(self, key)
        return self._series[key]

    def expect_adapter(self, route: Route) -> None:
        self.series(route)
        for change, by in product(get_args(Kind), get_args(Author)):
            self.changes.labels(route.model, change, by)

    def drop_removed_versions(self, now: float) -> None:
        """Or memory and each scrape would grow with every push. prometheus-client can't do this for several workers."""
        if self.exported is not self.registry:
            return
        adapters = self._state().adapters
        stored = {(name, str(version.number)) for name in adapters for version in adapters[name].versions}
        missing = [key for key in self._series if key[1].isdigit() and key not in stored]
        self._missing_since = {key: self._missing_since.get(key, now) for key in missing}
        for (model, version), since in self._missing_since.items():
            if now - since >= LINGER_SECONDS:
                del self._series[model, version]
                for metric in self._by_version:
                    metric.remove_by_labels({"model": model, "version": version})

    def record(self, exchange: Exchange) -> None:
        route, completion = exchange.route, exchange.completion
        if isinstance(exchange.error, Full):
            self.shed.inc()
        if completion is None:
            self.requests.labels(route.model, route.version, exchange.outcome).inc()
            return
        series = self.series(route)
        series.requests[exchange.outcome].inc()
        series.count_tokens(completion)
        series.time_first_words(completion, exchange.started_at)
        if exchange.outcome == "completed":
            series.duration.observe(exchange.seconds)
            series.cut_off.inc(sum(reply.finish_reason == "length" for reply in completion.replies.values()))
        for reply in exchange.scored:
            series.score(reply)
            if sayable.Kind.TOOL_CALL in reply.scores()[0].unspeakable:
                log.warning(
                    "%s wrote a tool call as text, so the action was lost. Check the engine's tool parser.", route
                )


class _Series:
    """One model version's metrics, with their labels looked up once."""

    def __init__(self, metrics: Metrics, key: tuple[str, str]) -> None:
        self.requests = {outcome: metrics.requests.labels(*key, outcome) for outcome in get_args(Outcome)}
        self.duration = metrics.duration.labels(*key)
        self.cut_off = metrics.cut_off.labels(*key)
        for deadline in get_args(Deadline):
            metrics.deadlines.labels(*key, deadline)
        self._prompt_tokens = metrics.tokens.labels(*key, "prompt")
        self._completion_tokens = metrics.tokens.labels(*key, "completion")
        self._first_text = metrics.first_text.labels(*key)
        self._first_sentence = metrics.first_sentence.labels(*key)
        self._raw, self._spoken = (_StageSeries(metrics, (*key, stage)) for stage in STAGES)

    def count_tokens(self, completion: Completion) -> None:
        match completion.usage:
            case {"prompt_tokens": int(prompt), "completion_tokens": int(generated)} if min(prompt, generated) >= 0:
                self._prompt_tokens.inc(prompt)
                self._completion_tokens.inc(generated)
            case _:
                # Usage comes last, so a cancelled stream has none. Engines send about one token a delta.
                self._completion_tokens.inc(sum(reply.deltas for reply in completion.replies.values()))

    def time_first_words(self, completion: Completion, started_at: float) -> None:
        for reply in completion.replies.values():
            if reply.first_text_at is not None:
                self._first_text.observe(reply.first_text_at - started_at)
            if reply.first_sentence_at is not None:
                self._first_sentence.observe(reply.first_sentence_at - started_at)

    def score(self, reply: Reply) -> None:
        raw, spoken = reply.scores()
        self._raw.observe(raw, empty=not (reply.called_tool or reply.raw.strip()))
        self._spoken.observe(spoken, empty=not (reply.called_tool or reply.spoken.strip()))


class _StageSeries:
    def __init__(self, metrics: Metrics, key: tuple[str, str, str]) -> None:
        self._scored = metrics.scored.labels(*key)
        self._with_list = metrics.with_list.labels(*key)
        self._with_markup = metrics.with_markup.labels(*key)
        self._empty = metrics.empty.labels(*key)
        self._list_items = metrics.list_items.labels(*key)
        self._unspeakable = {str(kind): metrics.unspeakable.labels(*key, kind) for kind in sayable.Kind}
        self._markers = metrics.markers.labels(*key)
        self._sentences = metrics.sentences.labels(*key)
        self._words = metrics.words.labels(*key)
        self._speech = metrics.speech.labels(*key)
        self._ease = metrics.ease.labels(*key)

    def observe(self, score: sayable.Score, *, empty: bool) -> None:
        self._scored.inc()
        if score.has_list:
            self._with_list.inc()
        if score.unspeakable:
            self._with_markup.inc()
        if empty:
            self._empty.inc()
        if score.list_items:
            self._list_items.inc(score.list_items)
        for kind, count in score.unspeakable.items():
            self._unspeakable[kind].inc(count)
        self._markers.inc(score.discourse_markers)
        self._sentences.inc(score.sentences)
        self._words.observe(score.words)
        self._speech.observe(score.seconds)
        if score.reading_ease is not None:
            # The formula can go below zero, and Prometheus would take a falling sum for a restart.
            self._ease.observe(max(score.reading_ease, 0))
