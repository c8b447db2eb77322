"""One streamed request, timed as its caller sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import aiohttp
import msgspec


@dataclass(frozen=True)
class Heard:
    text: str
    first_text_seconds: float
    total_seconds: float
    usage: dict[str, Any]


async def call(
    session: aiohttp.ClientSession, url: str, fields: Mapping[str, Any], headers: Mapping[str, str] | None = None
) -> Heard:
    body = {**fields, "stream": True, "stream_options": {"include_usage": True}}
    pieces: list[str] = []
    usage: dict[str, Any] = {}
    started_at = first_text_at = perf_counter()
    async with session.post(
        f"{url}/v1/chat/completions", json=body, headers=headers, raise_for_status=True
    ) as response:
        async for line in response.content:
            if not line.startswith(b"data: {"):
                continue
            chunk = msgspec.json.decode(line[6:])
            if "error" in chunk:
                raise RuntimeError(f"{url} failed in a stream: {chunk['error']}")
            usage = chunk.get("usage") or usage
            if chunk["choices"] and (text := chunk["choices"][0]["delta"].get("content")):
                if not pieces:
                    first_text_at = perf_counter()
                pieces.append(text)
    return Heard("".join(pieces), first_text_at - started_at, perf_counter() - started_at, usage)
