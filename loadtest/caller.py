"""One streamed request, timed as its caller sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import aiohttp
import msgspec

from sayable import SentenceSplitter


class StreamFailed(RuntimeError):
    """The server began a reply, and didn't finish it."""


@dataclass
class Heard:
    """Times count from the request. With no text, the first text and sentence come at the reply's end."""

    text: str = ""
    first_text_seconds: float = 0.0
    first_sentence_seconds: float = 0.0
    total_seconds: float = 0.0
    gaps: list[float] = field(default_factory=list)
    usage: dict[str, Any] = field(default_factory=dict)
    raw: str | None = None  # from X-Sayable-Details
    version: str = ""
    finished: bool = False
    started_at: float = field(default_factory=perf_counter)


async def call(
    session: aiohttp.ClientSession,
    url: str,
    fields: Mapping[str, Any],
    headers: Mapping[str, str] | None = None,
    *,
    hang_up_after: int | None = None,
    heard: Heard | None = None,
) -> Heard:
    """The caller barges in at `hang_up_after` characters. Pass `heard` to keep what came before a failure."""
    body = {**fields, "stream": True, "stream_options": {"include_usage": True}}
    heard, splitter = heard or Heard(), SentenceSplitter()
    started_at, last = heard.started_at, 0.0
    async with session.post(
        f"{url}/v1/chat/completions", json=body, headers=headers, raise_for_status=True
    ) as response:
        heard.version = response.headers.get("x-sayable-version", "")
        async for line in response.content:
            if not line.startswith((b"data: {", b"data:{")):
                continue
            if not (text := _take(msgspec.json.decode(line[5:]), heard)):
                continue
            now = perf_counter() - started_at
            if heard.text:
                heard.gaps.append(now - last)
            else:
                heard.first_text_seconds = now
            heard.text += text
            last = now
            if not heard.first_sentence_seconds and splitter.feed(text):
                heard.first_sentence_seconds = now
            if hang_up_after is not None and len(heard.text) >= hang_up_after and not heard.finished:
                response.close()
                return heard
    if not heard.finished:
        raise StreamFailed("ended with no finish reason")
    heard.total_seconds = perf_counter() - started_at
    heard.first_text_seconds = heard.first_text_seconds or heard.total_seconds
    heard.first_sentence_seconds = heard.first_sentence_seconds or heard.total_seconds
    return heard


def open_session() -> aiohttp.ClientSession:
    """With no cap on connections, which would queue calls here and hide the server's own limit."""
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


def percentile(values: list[float], percent: int) -> float | None:
    return sorted(values)[min(len(values) * percent // 100, len(values) - 1)] if values else None


def _take(chunk: dict[str, Any], heard: Heard) -> str | None:
    if "error" in chunk:
        raise StreamFailed("failed in mid-stream")
    heard.usage = chunk.get("usage") or heard.usage
    if not chunk["choices"]:
        return None
    choice = chunk["choices"][0]
    if choice.get("finish_reason"):
        heard.finished = True
        heard.raw = choice.get("sayable", {}).get("raw")
    text: str | None = choice["delta"].get("content")
    return text
