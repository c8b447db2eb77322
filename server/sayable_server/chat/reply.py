"""The text of a completion on its way from the model to the caller."""

from dataclasses import dataclass, field
from time import perf_counter

import sayable
from sayable_server.engine.failures import unavailable
from sayable_server.errors import ApiError
from sayable_server.wire import Headers, Json


@dataclass(frozen=True, slots=True)
class Style:
    """How the caller wants its text."""

    speech: bool
    repair: bool
    sentences: bool
    details: bool

    @classmethod
    def asked_for(cls, headers: Headers, *, speech: bool) -> "Style":
        repair = _option(headers, "X-Sayable-Repair", "on", "off") == "on"
        sentences = _option(headers, "X-Sayable-Chunk", "token", "sentence") == "sentence"
        details = _option(headers, "X-Sayable-Details", "off", "on") == "on"
        return cls(speech, repair and speech, sentences and speech, details)


def _option(headers: Headers, name: str, default: str, other: str) -> str:
    value = headers.get(name.lower(), default).lower()
    if value not in (default, other):
        raise ApiError(400, "invalid_header", f"The header {name} must be `{default}` or `{other}`.", name)
    return value


class Reply:
    """One choice. `feed` and `flush` return the pieces that are ready, each to go out as one delta."""

    __slots__ = (
        "_by_sentence",
        "_flushed_at",
        "_raw",
        "_scores",
        "_speaker",
        "_splitter",
        "_spoken",
        "called_tool",
        "finish_reason",
        "first_sentence_at",
        "first_text_at",
    )

    def __init__(self, style: Style, *, streamed: bool) -> None:
        self._speaker = sayable.Speaker() if style.repair else None
        self._splitter = sayable.SentenceSplitter() if style.speech and streamed else None
        self._by_sentence = style.sentences
        self._raw: list[str] = []
        self._spoken: list[str] = []
        self._flushed_at = [0]  # counts of deltas; a tool call flushes in the middle of a reply
        self._scores: tuple[sayable.Score, sayable.Score] | None = None
        self.called_tool = False
        self.finish_reason: str | None = None
        self.first_text_at: float | None = None
        self.first_sentence_at: float | None = None

    def feed(self, text: str) -> list[str]:
        self._raw.append(text)
        if self._speaker is not None:
            text = self._speaker.feed(text)
            if not text:
                return []
        self._spoken.append(text)
        return [text] if self._splitter is None else self._split(self._splitter, text, last=False)

    def flush(self) -> list[str]:
        if self._flushed_at[-1] == len(self._raw):
            return []
        self._flushed_at.append(len(self._raw))
        text = self._speaker.flush() if self._speaker is not None else ""
        self._spoken.append(text)
        if self._splitter is not None:
            return self._split(self._splitter, text, last=True)
        return [text] if text else []

    def _split(self, splitter: sayable.SentenceSplitter, text: str, *, last: bool) -> list[str]:
        sentences = splitter.feed(text) + splitter.flush() if last else splitter.feed(text)
        pieces = sentences if self._by_sentence else [text] if text else []
        if self.first_text_at is None and any(map(str.strip, pieces)):
            self.first_text_at = perf_counter()
        if sentences and self.first_sentence_at is None and any(map(str.strip, sentences)):
            self.first_sentence_at = perf_counter()
            if not self._by_sentence:
                self._splitter = None  # It was only there to time the first sentence.
        return pieces

    @property
    def has_output(self) -> bool:
        """Whether any of its text has gone out, as opposed to being held back."""
        return self.first_text_at is not None or (self._splitter is None and bool(self._raw))

    @property
    def deltas(self) -> int:
        return len(self._raw)

    @property
    def raw(self) -> str:
        return "".join(self._raw)

    @property
    def spoken(self) -> str:
        return "".join(self._spoken)

    def scores(self) -> tuple[sayable.Score, sayable.Score]:
        """The raw and the spoken score of the finished reply."""
        if self._scores is None:
            raw, spoken = self.raw, self.spoken
            if self._speaker is not None and self._flushed_at == [0, len(self._raw)]:  # It has read the reply as one.
                self._scores = self._speaker.scores(raw, spoken)
            else:
                score = sayable.score(raw)
                self._scores = score, score if spoken == raw else sayable.score(spoken)
        return self._scores

    def details(self) -> Json:
        raw, spoken = self.scores()
        return {"raw": self.raw, "scores": {"raw": raw.as_dict(), "spoken": spoken.as_dict()}}


@dataclass(slots=True)
class Completion:
    """All that one request has produced so far."""

    model: str
    style: Style
    choices: int = 1
    replies: dict[int, Reply] = field(default_factory=dict)
    usage: Json | None = None

    @property
    def finished(self) -> bool:
        return sum(reply.finish_reason is not None for reply in self.replies.values()) >= self.choices

    def repair_response(self, response: Json) -> Json:
        """Turn the engine's plain response into the caller's."""
        for position, choice in enumerate(response["choices"]):
            reply = self.replies[position] = Reply(self.style, streamed=False)
            message = choice["message"]
            if message.get("content"):
                message["content"] = "".join(reply.feed(message["content"]) + reply.flush())
            reply.called_tool = calls_tool(message)
            reply.finish_reason = finish_reason_of(choice) or "stop"
            if self.style.details:
                choice["sayable"] = reply.details()
        self.usage = response.get("usage")
        response["model"] = self.model
        return response


def finish_reason_of(choice: Json) -> str | None:
    """While vLLM drains, it answers new requests with 200 and no text. A caller would hear that as silence."""
    reason: str | None = choice.get("finish_reason")
    if reason == "abort":
        raise unavailable("gave up on the reply, as it does when it shuts down")
    return reason


def calls_tool(message: Json) -> bool:
    return bool(message.get("tool_calls") or message.get("function_call"))
