"""Which conversation a request belongs to, so that its turns share a replica and an adapter version."""

from hashlib import blake2b
from typing import NamedTuple

import msgspec

from sayable_server.wire import Headers, Json, encode

_ID_HEADERS = ("x-sayable-conversation", "x-livekit-job-id")


class Conversation(NamedTuple):
    key: bytes  # A hash, and the same on every gateway.
    is_new: bool

    def draw(self, purpose: str) -> int:
        """A number of 64 bits that is random, but always the same for this conversation and purpose."""
        return int.from_bytes(blake2b(self.key + purpose.encode(), digest_size=8).digest())


class _Call(msgspec.Struct):
    id: str | None = None


class _Ids(msgspec.Struct):
    call: _Call | None = None  # Vapi's
    user: str | None = None
    prompt_cache_key: str | None = None


def identify(headers: Headers, body: bytes, messages: list[Json]) -> Conversation | None:
    """None if nothing tells it from other conversations yet, as when an agent greets a caller who has no id."""
    try:
        ids = msgspec.json.decode(body, type=_Ids)
    except (ValueError, RecursionError):
        ids = _Ids()
    said = [message["content"] for message in messages if message["role"] == "user"]
    if given := next(filter(None, map(headers.get, _ID_HEADERS)), ids.call and ids.call.id):
        marks: object = given
    elif said:
        # Not the system prompt, which agents rewrite during a call. The two ids may be the same for all callers.
        marks = ids.user, ids.prompt_cache_key, said[0]
    else:
        return None
    return Conversation(blake2b(encode(marks), digest_size=16).digest(), is_new=len(said) <= 1)
