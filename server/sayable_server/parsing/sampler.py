"""Hands a sample of finished replies to the parsing process. When that falls behind, replies are dropped."""

import asyncio
import json
import logging
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from time import monotonic

from sayable.grammar import is_parser_installed
from sayable_server.chat.exchange import Exchange
from sayable_server.gateway import Gateway
from sayable_server.metrics import Metrics

log = logging.getLogger(__name__)

PACE_SECONDS = 10  # A parse costs as much as serving three replies, and a busy gateway needs no larger sample.
QUEUE_LENGTH = 64
MOST_CHARACTERS = 4000  # of a reply; that is over four minutes of speech
RESTART_SECONDS = 60.0
_DEPTHS = (2, 3, 4, 5, 6, 8, 10, 15)


def add_parsing(gateway: Gateway) -> None:
    share = gateway.settings.parse_share
    sampler = Sampler(share, gateway.metrics)
    if share != 0 and is_parser_installed():
        gateway.observers.append(sampler.observe)
        gateway.jobs.append(sampler.run)
    elif share:
        log.warning("--parse-share needs a parser. Run: pip install spacy && python -m spacy download en_core_web_sm")


class Sampler:
    def __init__(self, share: float | None, metrics: Metrics) -> None:
        self._share, self._seen, self._due_at = share, 0, 0.0
        self._queue: asyncio.Queue[tuple[tuple[str, str], str]] = asyncio.Queue(QUEUE_LENGTH)
        self._process: Process | None = None
        self._sentences = metrics.counter("parsed_sentences", "Sentences in the replies that were parsed.")
        self._passive = metrics.counter("passive_sentences", "Parsed sentences whose main clause is passive.")
        self._dropped = metrics.counter(
            "parses_dropped", "Sampled replies that the parser was too busy for, or failed on."
        )
        self._depth = metrics.histogram(
            "dependency_depth", "Arcs from a parsed sentence's root to its deepest word.", _DEPTHS
        )

    def observe(self, exchange: Exchange) -> None:
        labels = exchange.route.model, exchange.route.version
        for reply in exchange.scored:
            spoken = reply.scores()[1]
            is_english_prose = spoken.reading_ease is not None and not spoken.is_json
            if not (is_english_prose and self._takes_one()):
                continue
            try:
                self._queue.put_nowait((labels, reply.spoken[:MOST_CHARACTERS]))
            except asyncio.QueueFull:
                self._dropped.labels(*labels).inc()

    def _takes_one(self) -> bool:
        if self._share is not None:
            self._seen += 1
            return int(self._seen * self._share) > int((self._seen - 1) * self._share)
        if is_due := monotonic() >= self._due_at:
            self._due_at = monotonic() + PACE_SECONDS
        return is_due

    async def run(self) -> None:
        try:
            while True:
                labels, text = await self._queue.get()
                dropped = self._dropped.labels(*labels)
                try:
                    self._record(labels, await self._parse(text))
                except (OSError, ValueError):
                    dropped.inc()
                    log.warning(
                        "The parser of live replies stopped, and starts again in a minute. To see why, run: "
                        "echo '\"Hello\"' | python -m sayable_server.parsing"
                    )
                    self._stop()
                    await asyncio.sleep(RESTART_SECONDS)
        finally:
            self._stop()

    async def _parse(self, text: str) -> list[tuple[bool, int]]:
        # Its standard error is closed, since a traceback could quote a reply.
        self._process = self._process or await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "sayable_server.parsing"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
        )
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin is not None
        assert stdout is not None
        if stdin.is_closing():
            raise BrokenPipeError
        stdin.write(json.dumps(text).encode() + b"\n")
        sentences: list[tuple[bool, int]] = json.loads(await stdout.readline())
        return sentences

    def _record(self, labels: tuple[str, str], sentences: list[tuple[bool, int]]) -> None:
        self._sentences.labels(*labels).inc(len(sentences))
        self._passive.labels(*labels).inc(sum(is_passive for is_passive, _ in sentences))
        for _, depth in sentences:
            self._depth.labels(*labels).observe(depth)

    def _stop(self) -> None:
        """Doesn't wait, since on a busy machine the process gets no time even to end."""
        process, self._process = self._process, None
        if process is not None:
            with suppress(ProcessLookupError):
                process.kill()
