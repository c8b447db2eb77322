"""Chooses the replies to capture, and writes them behind the calls' backs: nothing here can fail or delay one."""

import asyncio
import logging
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from sayable_server.capture.files import CaptureFiles
from sayable_server.capture.masking import mask
from sayable_server.chat.exchange import Exchange
from sayable_server.errors import unexpected
from sayable_server.messages import text_of
from sayable_server.metrics import Metrics
from sayable_server.route import Route
from sayable_server.settings import MEGABYTE, Settings
from sayable_server.wire import Json, encode

log = logging.getLogger(__name__)

FORMAT = 1
FOLDER = "captures"
MAX_WAITING = 1000
MAX_CHARACTERS = 32_000  # of context, and of a reply
PRUNE_SECONDS = 60


class _Miss(NamedTuple):
    route: Route
    context: list[Json]
    reply: str


class Recorder:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        max_bytes = settings.capture_mb * MEGABYTE if settings.capture else math.inf
        max_seconds = settings.capture_days * 24 * 3600
        self._files = CaptureFiles(settings.data_dir / FOLDER, max_bytes, max_seconds)
        self._is_on = settings.capture
        self._prune_seconds = min(PRUNE_SECONDS, max_seconds / 4)
        self._counts = metrics.captures
        self._waiting: list[_Miss] = []
        self._arrived = asyncio.Event()
        self._is_failing = False

    def observe(self, exchange: Exchange) -> None:
        for reply in exchange.scored if self._is_on else ():
            score = reply.scores()[0]
            if not (score.has_list or score.unspeakable):
                continue
            if len(self._waiting) >= MAX_WAITING or len(reply.raw) > MAX_CHARACTERS:
                self._counts.labels("dropped").inc()
            elif context := _context(exchange.messages):
                self._waiting.append(_Miss(exchange.route, context, reply.raw))
                self._arrived.set()

    async def run(self) -> None:
        """Also with capture off, so that what an earlier run captured still expires."""
        if self._is_on:
            log.info("Capturing replies that need repair, with what callers said, in %s.", self._files.folder)
        with ThreadPoolExecutor(1) as writer:
            try:
                while True:
                    self._arrived.clear()
                    misses, self._waiting = self._waiting, []
                    await asyncio.shield(asyncio.wrap_future(writer.submit(self._write, misses)))
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._arrived.wait(), self._prune_seconds)
            finally:
                writer.submit(self._write, self._waiting)

    def _write(self, misses: list[_Miss]) -> None:
        stored = 0
        try:
            for miss in misses:
                self._files.append(_row(miss))
                stored, self._is_failing = stored + 1, False
            self._files.prune()
        except OSError as error:
            if not self._is_failing:
                log.error("Can't write to %s: %s. Calls go on.", self._files.folder, error.strerror)
            self._is_failing = True
        except Exception as error:
            unexpected(error)
        self._counts.labels("stored").inc(stored)
        self._counts.labels("failed").inc(len(misses) - stored)


def _context(messages: list[Json]) -> list[Json]:
    """The text of the instructions, and of as many of the last turns as fit. Empty if the caller says nothing in it."""
    turns = [{"role": message["role"], "content": text} for message in messages if (text := text_of(message)).strip()]
    while turns and turns[-1]["role"] == "assistant":
        turns.pop()  # The start of a reply that the model was to continue.
    instructions = turns[:1] if turns and turns[0]["role"] == "system" else []
    instructions = [turn for turn in instructions if len(turn["content"]) <= MAX_CHARACTERS * 3 // 4]
    room, recent = MAX_CHARACTERS - sum(len(turn["content"]) for turn in instructions), []
    for turn in reversed(turns[len(instructions) :]):
        if (room := room - len(turn["content"])) < 0:
            break
        recent.append(turn)
    speakers = [turn["role"] for turn in recent if turn["role"] != "system"]
    return instructions + recent[::-1] if speakers and speakers[0] != "assistant" else []


def _row(miss: _Miss) -> bytes:
    row = {
        "capture_format": FORMAT,
        "at": int(time.time()),
        "served_by": str(miss.route),
        "prompt": [{**turn, "content": mask(turn["content"])} for turn in miss.context],
        "completion": [{"role": "assistant", "content": mask(miss.reply)}],
    }
    return encode(row) + b"\n"
