"""Prometheus metrics. Nothing here runs until a request is over."""

import logging
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics

import sayable
from sayable_server.chat.exchange import Exchange, Outcome
from sayable_server.chat.reply import Completion, Reply
from sayable_server.route import Route

log = logging.getLogger(__name__)

STAGES = ("raw", "spoken")

# A listener notices a tenth of a second, so the steps are small from 50 ms to 2 s.
_WAITS = (0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.25, 1.5, 1.75, 2)
_LONG_WAITS = (3, 5, 10, 30)
_DURATIONS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.exported = self.registry
        ProcessCollector(registry=self.registry)
        counter, histogram = self._counter, self._histogram
        self._series: dict[tuple[str, str], _Series] = {}

        self.engine_up = Gauge("sayable_engine_up", "1 while the engine answers.", registry=self.registry)
        self.in_flight = Gauge("sayable_requests_in_flight", "Chat requests being served.", registry=self.registry)
        self.live_version = Gauge(
            "sayable_adapter_live_version", "The version that a name points at.", ["model"], registry=self.registry
        )
        self.loads = counter("adapter_loads", "Attempts to load an adapter version into the engine.", "outcome")
        self.load_time = histogram("adapter_load_seconds", "Time to load and warm an adapter version.", _DURATIONS)

        self.requests = counter("requests", "Chat requests, by how they ended.", "outcome")
        self.tokens = counter("tokens", "Prompt and completion tokens.", "kind")
        self.duration = histogram("request_seconds", "Time to the end of a completed request.", _DURATIONS)
        self.first_text = histogram("first_text_seconds", "Time to a stream's first text.", _WAITS + _LONG_WAITS)
        self.first_sentence = histogram(
            "first_sentence_seconds", "Time to a stream's first whole sentence.", _WAITS + _LONG_WAITS
        )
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

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"sayable_{name}", meaning, ("model", "version", *labels), registry=self.registry)

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
        names = ("model", "version", *labels)
        return Histogram(f"sayable_{name}", meaning, names, buckets=buckets, registry=self.registry)

    def series(self, route: Route) -> "_Series":
        """A route's series. They all start at zero, since `increase` misses the event that creates one."""
        key = route.model, route.version
        if key not in self._series:
            self._series[key] = _Series(self, key)
        return self._series[key]

    def record(self, exchange: Exchange) -> None:
        route, completion = exchange.route, exchange.completion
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
        self._with_list.inc(score.has_list)
        self._with_markup.inc(bool(score.unspeakable))
        self._empty.inc(empty)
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
