"""The shortcut for most tokens: an engine's text chunks differ only in their text, so the rest is parsed only once."""

import re
from dataclasses import dataclass

import msgspec

from sayable_server.chat.reply import Reply
from sayable_server.wire import Json, decode, encode, event

_CONTENT = re.compile(rb'"content": ?("(?:[^"\\]|\\.)*+")')
_MARK = "\0text\0"
_decode_text = msgspec.json.Decoder(str).decode


@dataclass(frozen=True, slots=True)
class Template:
    """The bytes around the text, in the engine's event and in the caller's."""

    reply: Reply
    before: bytes
    after: bytes
    text_at: slice
    our_before: bytes
    our_after: bytes

    @classmethod
    def learn(cls, data: bytes, reply: Reply, ours: Json) -> "Template | None":
        """From one whole event. None unless it holds one choice's text, and nothing else of this token's own."""
        found = _CONTENT.search(data)
        if found is None:
            return None
        before, after = data[: found.start(1)], data[found.end(1) :]
        match chunk := decode((before + encode(_MARK) + after).removeprefix(b"data:")):
            case {"choices": [{"delta": delta, **choice}]} if delta == {"content": _MARK} and not chunk.get("usage"):
                around = event(chunk | ours).split(encode(_MARK))
                if len(around) == 2 and not (choice.get("finish_reason") or choice.get("logprobs")):
                    return cls(reply, before, after, slice(len(before), -len(after)), around[0], around[1])
        return None

    def relay(self, data: bytes) -> bytes | None:
        """What to send for one read, or None if it isn't exactly one event of this shape."""
        if not (data.startswith(self.before) and data.endswith(self.after)):
            return None
        try:
            text = _decode_text(data[self.text_at])
        except ValueError:
            return None
        ready = b""
        for piece in self.reply.feed(text):
            ready += self.our_before + encode(piece) + self.our_after
        return ready
