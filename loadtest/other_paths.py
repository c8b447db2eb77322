"""The paths beside the streamed token, small and large: other requests, /metrics, a push, and the commands.

python -m loadtest.other_paths [--replies FILE]
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import aiohttp
import uvloop

from loadtest.caller import call, open_session
from loadtest.calls.script import FOLLOW_UPS, SYSTEM_PROMPT
from loadtest.noise_adapter import push_noise, write_noise
from loadtest.paced_engine import MODEL, SAMPLES, read_replies, ten_megabytes
from loadtest.processes import Running, paced_engine, sayable

REPEATS = 100
CALLERS = 32
HELLO = {"model": MODEL, "messages": [{"role": "user", "content": "Hello."}]}
VERSIONS = 50
PUSH_MEGABYTES = 200


def request(turns: int = 1, tools: int = 0) -> dict[str, Any]:
    messages = [{"role": "system", "content": SYSTEM_PROMPT}]
    for turn in range(turns - 1):
        messages += [{"role": "user", "content": FOLLOW_UPS[turn % 8]}, {"role": "assistant", "content": SAMPLES[1]}]
    schema = {"type": "object", "properties": {name: {"type": "string", "description": SAMPLES[1]} for name in "abc"}}
    offered = [{"type": "function", "function": {"name": f"tool_{n}", "parameters": schema}} for n in range(tools)]
    return {"model": MODEL, "messages": messages} | ({"tools": offered} if tools else {})


async def ask(session: aiohttp.ClientSession, url: str, fields: dict[str, Any], stream: bool, number: int) -> None:
    fields = fields | {"messages": [*fields["messages"], {"role": "user", "content": str(number)}], "stream": stream}
    async with session.post(f"{url}/v1/chat/completions", json=fields, raise_for_status=True) as response:
        await response.read()


async def median_ms(step: Callable[[int], Awaitable[object]], repeats: int = REPEATS) -> float:
    times = []
    for number in range(repeats):
        started_at = perf_counter()
        await step(number)
        times.append(perf_counter() - started_at)
    return statistics.median(times) * 1000


async def requests(engine: Running, gateway: Running) -> None:
    kinds = {
        "Plain response": (request(), False),
        "Stream": (request(), True),
        "Stream, 100 turns": (request(turns=100), True),
        "Tool call, 30 tools offered": (request(tools=30), True),
    }
    async with open_session() as session:
        for name, (fields, stream) in kinds.items():
            direct, through = [await median_ms(partial(ask, session, s.url, fields, stream)) for s in (engine, gateway)]
            row(name, f"{through - direct:.1f} ms added to the engine's {direct:.1f} ms")


async def longest_gap(session: aiohttp.ClientSession, gateway: Running, during: Awaitable[object]) -> str:
    """Between the tokens of any of several callers."""
    job = asyncio.ensure_future(during)

    async def talk(caller: int) -> float:
        await asyncio.sleep(caller / 1000)
        longest = 0.0
        while not job.done():
            heard = await call(session, gateway.url, HELLO, {"X-Sayable-Repair": "off"})
            longest = max(longest, heard.first_text_seconds, *heard.gaps)
        return longest

    gaps = await asyncio.gather(*map(talk, range(CALLERS)))
    await job
    return f"longest gap {max(gaps) * 1000:.0f} ms"


async def beside_calls(gateway: Running, folder: Path) -> None:
    async with open_session() as session:

        async def scrape(_: int) -> None:
            async with session.get(f"{gateway.url}/metrics", raise_for_status=True) as response:
                await response.read()

        async def scrapes(name: str) -> None:
            alone = await median_ms(scrape, 10)
            row(name, f"{alone:.0f} ms; {await longest_gap(session, gateway, median_ms(scrape, 10))}")

        row(f"{CALLERS} calls, with tokens 20 ms apart", await longest_gap(session, gateway, asyncio.sleep(3)))
        await scrapes("`/metrics`, no adapter")

        write_noise(folder, PUSH_MEGABYTES)
        started_at = perf_counter()
        gap = await longest_gap(session, gateway, asyncio.to_thread(gateway.push, "large", folder, "--force"))
        seconds = perf_counter() - started_at
        row(f"Push of {PUSH_MEGABYTES} MB", f"{seconds:.1f} s; {gap}; gateway at {gateway.megabytes():.0f} MB")

        for number in range(1, VERSIONS):
            await asyncio.to_thread(push_noise, gateway, f"adapter-{number}", folder)
        await scrapes(f"`/metrics`, {VERSIONS} versions")


def commands(replies: list[str]) -> None:
    def seconds(*arguments: str, text: bytes = b"", repeats: int = 5) -> str:
        times = []
        for _ in range(repeats):
            started_at = perf_counter()
            subprocess.run([sys.executable, "-m", "sayable", *arguments], input=text, capture_output=True, check=True)
            times.append(perf_counter() - started_at)
        return f"{statistics.median(times):.2f} s"

    row("`sayable --help`", seconds("--help"))
    large = ten_megabytes(replies).encode()
    for command in ("speak", "score"):
        row(f"`sayable {command}`, one reply", seconds(command, text=SAMPLES[0].encode()))
        row(f"`sayable {command}`, 10 MB", seconds(command, text=large, repeats=1))


def row(path: str, result: str) -> None:
    print(f"| {path} | {result} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replies", type=Path, help="JSON Lines with a `text` field (default: three samples)")
    args = parser.parse_args()
    print("| Path | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        with paced_engine(args.replies, "--gap-ms=0") as engine, sayable("--upstream", engine.url) as gateway:
            uvloop.run(requests(engine, gateway))
        with paced_engine(None, "--tokens=20") as engine, sayable("--upstream", engine.url) as gateway:
            uvloop.run(beside_calls(gateway, Path(folder)))
    commands(read_replies(args.replies))


if __name__ == "__main__":
    main()
