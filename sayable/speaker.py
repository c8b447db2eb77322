"""Repair: text in, speakable text out, as it arrives."""

from collections.abc import AsyncIterable, AsyncIterator

from sayable.narrator import BLANK, SENTENCE_ENDS
from sayable.rules.stops import STOP
from sayable.scanner import Scanner
from sayable.scoring import Score, score_repair

_LONGEST_SHORTCUT = 1024
_MOST_WORDS = 16384
_find_stop = STOP.search
# Chunks of a space and a word in which no stop was found. After a letter they never hold one, so they need no search.
_plain_words: set[str] = set()


class Speaker:
    """Repairs one reply at a time. The result is the same however the reply is cut into chunks.

    Most chunks are a few letters of prose, in which the scanner would find no stop. Those take a shortcut straight
    out, and the scanner catches up on them when the next stop comes.
    """

    __slots__ = ("_finished", "_given", "_given_before", "_prose", "_scanned", "_scanner")

    def __init__(self) -> None:
        self._scanner = self._finished = Scanner()
        self._prose = ""  # a little context, then what took the shortcut; empty while the scanner is needed
        self._scanned = 0  # how much of it the scanner has read
        self._given = 0  # how much of it has gone out
        self._given_before = 0  # ... and how much of that the scanner gave out itself

    def feed(self, chunk: str) -> str:
        """Take the next chunk, and return the text that is ready."""
        prose = self._prose
        if chunk in _plain_words and prose[-1:].isalpha() and len(prose) < _LONGEST_SHORTCUT:
            self._prose = prose + chunk
            self._given += len(chunk)
            return chunk
        if prose:
            self._prose = text = prose + chunk
            given, end = self._given, len(text)
            if not _find_stop(text, given) and end < _LONGEST_SHORTCUT:
                if text[-1] not in BLANK or text[-2] in SENTENCE_ENDS:
                    self._given = end
                    if chunk[:1] == " " and len(chunk) < 16 and len(_plain_words) < _MOST_WORDS and chunk[1:].isalpha():
                        _plain_words.add(chunk)
                    return text[given:]
                if text[-2] not in BLANK:
                    self._given = end - 1
                    return text[given:-1]
            ready = self._scanner.feed(text[self._scanned :])[given - self._given_before :]
        else:
            ready = self._scanner.feed(chunk)
        self._prose = self._scanner.prose_so_far()
        if self._prose:
            self._scanned = len(self._prose)
            self._given = self._given_before = self._scanned - len(self._scanner.voice.gap)
        return ready

    def flush(self) -> str:
        """End the reply, and return the text that was held. The next chunk starts a new reply."""
        ready = self._scanner.read_all(self._prose[self._scanned :])
        if self._prose:
            ready = ready[self._given - self._given_before :]
        self._finished, self._scanner = self._scanner, Scanner()
        self._prose = ""
        return ready

    def scores(self, raw: str, spoken: str) -> tuple[Score, Score]:
        """`score(raw)` and `score(spoken)` for the reply last flushed, in a fraction of the time.

        A speaker keeps no text, so pass all that went in and all that came out.
        """
        return score_repair(self._finished, raw, spoken)


def speak(text: str) -> str:
    """The text as it should be spoken."""
    return Scanner().read_all(text)


async def speak_stream(chunks: AsyncIterable[str]) -> AsyncIterator[str]:
    """Repair a reply as it streams. This fits LiveKit's `tts_text_transforms`."""
    speaker = Speaker()
    feed = speaker.feed
    async for chunk in chunks:
        if ready := feed(chunk):
            yield ready
    if rest := speaker.flush():
        yield rest
