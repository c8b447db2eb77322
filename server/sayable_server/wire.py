"""JSON and server-sent events as they travel."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

Json = dict[str, Any]
Headers = Mapping[str, str]
DONE = b"data: [DONE]\n\n"

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


def decode(data: bytes) -> Any:
    """Parse JSON, or raise ValueError."""
    try:
        try:
            return _decode(data)
        except msgspec.DecodeError:
            # Text cut in the middle of an emoji arrives as half a surrogate pair, which only the slow parser takes.
            return json.loads(json.dumps(json.loads(data), ensure_ascii=False).encode(errors="ignore"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def event(value: Json) -> bytes:
    return b"data: %b\n\n" % encode(value)
