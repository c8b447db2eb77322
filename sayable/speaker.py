"""Repair: text in, speakable text out, as it arrives."""

from collections.abc import AsyncIterable, AsyncIterator

from sayable.rules.stops import PLAIN
from sayable.scanner import Scanner

_LONGEST_SHORTCUT = 2048
_split_plain = PLAIN.fullmatch


class Speaker:
    """Repairs one reply at a time. The result is the same however the reply is cut into chunks."""

    __slots__ = ("_in_prose", "_passed", "_scanner", "_tail")

    def __init__(self) -> None:
        self._begin_reply()

    def feed(self, chunk: str) -> str:
        """Take the next chunk, and return the text that is ready."""
        # Most chunks are a few plain letters. They go straight out, and the scanner catches up on them later.
        if self._in_prose and (plain := _split_plain(self._tail + chunk)) and len(self._passed) < _LONGEST_SHORTCUT:
            ready, self._tail = plain.groups()
            self._passed += ready
            return ready
        return self._scan(chunk)

    def flush(self) -> str:
        """End the reply, and return the text that was held. The next chunk starts a new reply."""
        ready = self._scan("") + self._scanner.finish()
        self._begin_reply()
        return ready

    def _begin_reply(self) -> None:
        self._scanner = Scanner()
        self._in_prose = False
        self._passed = self._tail = ""

    def _scan(self, chunk: str) -> str:
        scanner = self._scanner
        ready = scanner.feed(self._passed + self._tail + chunk)[len(self._passed) :]
        self._passed = self._tail = ""
        self._in_prose = scanner.in_prose
        return ready


def speak(text: str) -> str:
    """The text as it should be spoken."""
    scanner = Scanner()
    return scanner.feed(text) + scanner.finish()


async def speak_stream(chunks: AsyncIterable[str]) -> AsyncIterator[str]:
    """Repair a reply as it streams. This fits LiveKit's `tts_text_transforms`."""
    speaker = Speaker()
    feed = speaker.feed
    async for chunk in chunks:
        if ready := feed(chunk):
            yield ready
    if rest := speaker.flush():
        yield rest
