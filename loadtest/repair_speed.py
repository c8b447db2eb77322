"""Streaming repair beside LiveKit's filters: time for a chunk, characters held back, and growth with length.

python -m loadtest.repair_speed REPLIES.jsonl     (needs `pip install livekit-agents`)
"""

import argparse
import asyncio
import statistics
from collections.abc import AsyncIterable, AsyncIterator, Callable
from functools import partial
from pathlib import Path
from time import process_time

from livekit.agents.voice.transcription.filters import filter_emoji, filter_markdown

import sayable
from loadtest.paced_engine import REPLY_TOKENS, read_replies, ten_megabytes, tokens

CHUNK = 4
ROUNDS = 5
Filter = Callable[[AsyncIterable[str]], AsyncIterable[str]]


def livekit(chunks: AsyncIterable[str]) -> AsyncIterable[str]:
    filtered: AsyncIterable[str] = filter_emoji(filter_markdown(chunks))
    return filtered


def no_filter(chunks: AsyncIterable[str]) -> AsyncIterable[str]:
    return chunks


FILTERS: dict[str, Filter] = {"Sayable": sayable.speak_stream, "LiveKit": livekit}


def chunks_of(text: str) -> list[str]:
    return [text[start : start + CHUNK] for start in range(0, len(text), CHUNK)]


async def stream(chunks: list[str]) -> AsyncIterator[str]:
    for chunk in chunks:
        yield chunk


async def seconds(apply: Filter, replies: list[list[str]]) -> float:
    started = process_time()
    for chunks in replies:
        async for _ in apply(stream(chunks)):
            pass
    return process_time() - started


async def held_back(apply: Filter, chunks: list[str]) -> list[int]:
    """After each chunk, the characters that came since the filter last gave anything out."""
    waiting = 0
    samples = []

    async def watched() -> AsyncIterator[str]:
        nonlocal waiting
        for chunk in chunks:
            waiting += len(chunk)
            yield chunk
            samples.append(waiting)

    async for text in apply(watched()):
        waiting = 0 if text else waiting
    return samples


def scored_cost(texts: list[str]) -> float:
    """Microseconds a token for all that the server asks of the core: repair, and both scores."""
    replies = [tokens(text)[:REPLY_TOKENS] for text in texts]
    started = process_time()
    for reply in replies:
        speaker = sayable.Speaker()
        speaker.scores("".join(reply), "".join(map(speaker.feed, reply)) + speaker.flush())
    return (process_time() - started) / sum(map(len, replies)) * 1e6


async def main(texts: list[str]) -> None:
    replies = [chunks_of(text) for text in texts]
    count = sum(map(len, replies))
    best = dict.fromkeys([*FILTERS, "source"], float("inf"))
    for _ in range(ROUNDS):
        for name, apply in {**FILTERS, "source": no_filter}.items():
            best[name] = min(best[name], await seconds(apply, replies))
    cost = {name: (best[name] - best["source"]) / count * 1e6 for name in FILTERS}

    # A code block is dropped, not held, and the count of silent characters can't tell the two apart.
    spoken = [chunks for chunks, text in zip(replies, texts, strict=True) if "```" not in text]
    print(f"{len(texts)} replies, {count} chunks of {CHUNK} characters, best of {ROUNDS} rounds\n")
    print(f"{'':10}{'µs a chunk':>12}{'held p50':>10}{'held p99':>10}")
    for name, apply in FILTERS.items():
        held = statistics.quantiles([n for chunks in spoken for n in await held_back(apply, chunks)], n=100)
        print(f"{name:10}{cost[name]:12.2f}{held[49]:10.0f}{held[98]:10.0f}")
    print(f"\nSayable runs at {cost['LiveKit'] / cost['Sayable']:.2f} times LiveKit's speed.")
    print(f"Repair and both scores take {min(scored_cost(texts) for _ in range(ROUNDS)):.1f} µs a token.")

    huge = ten_megabytes(texts)
    for function in (sayable.speak, sayable.score):
        started = process_time()
        function(huge)
        print(f"{function.__name__} on 10 MB of replies: {process_time() - started:.1f} s.")

    sample = huge[:100_000]
    for name, text in {"replies": sample, "asterisks": "*" * 100_000, "nesting": "> - [" * 20_000}.items():
        time = partial(seconds, sayable.speak_stream)
        small, large = await time([chunks_of(text)]), await time([chunks_of(text * 10)])
        print(f"Ten times the {name}: {large / small:.1f} times as long.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("replies", type=Path, help="JSON Lines with a `text` field")
    asyncio.run(main(read_replies(parser.parse_args().replies)))
