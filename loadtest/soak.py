"""One gateway process under steady streams, with barge-ins and pushes: its errors, delays and memory over time.

python -m loadtest.soak [--streams 500] [--minutes 15] [--replies FILE]
"""

import argparse
import asyncio
import random
import resource
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter, process_time

import aiohttp
import uvloop

from loadtest.caller import StreamFailed, call, open_session, percentile
from loadtest.calls.script import SYSTEM_PROMPT
from loadtest.noise_adapter import push_noise
from loadtest.processes import Running, paced_engine, sayable

NAME = "soaked"
TOKEN_GAP_MS = 50
BARGE_IN = 0.15
PUSH_SECONDS = 20
ROWS = 5


@dataclass
class Window:
    """The replies that ended since the last row."""

    replies: int = 0
    errors: int = 0
    waits: list[float] = field(default_factory=list)
    paces: list[float] = field(default_factory=list)


@dataclass
class Soak:
    gateway: Running
    window: Window = field(default_factory=Window)

    async def stream(self, session: aiohttp.ClientSession, draw: random.Random) -> None:
        await asyncio.sleep(4 * draw.random())
        while True:
            turns = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": str(draw.random())}]
            after = draw.randrange(1, 200) if draw.random() < BARGE_IN else None
            try:
                heard = await call(session, self.gateway.url, {"model": NAME, "messages": turns}, hang_up_after=after)
            except (aiohttp.ClientError, StreamFailed):
                self.window.errors += 1
                await asyncio.sleep(1)
                continue
            self.window.replies += 1
            self.window.waits.append(heard.first_text_seconds)
            if heard.finished and heard.usage["completion_tokens"] > 20:
                self.window.paces.append(heard.usage["completion_tokens"] / heard.total_seconds)

    async def keep_pushing(self, folder: Path) -> None:
        while True:
            await asyncio.sleep(PUSH_SECONDS)
            await asyncio.to_thread(push_noise, self.gateway, NAME, folder)

    async def report(self, seconds: float) -> None:
        print("| Minute | Replies | Errors | First text, p50 | Tokens a second, p5 | Memory | Gateway CPU | Own CPU |")
        print("|---" * 8 + "|")
        for row in range(1, ROWS + 1):
            before = perf_counter(), self.gateway.cpu_seconds(), process_time()
            await asyncio.sleep(seconds / ROWS)
            window, self.window = self.window, Window()
            spent = perf_counter() - before[0]
            print(
                f"| {row * seconds / ROWS / 60:g} | {window.replies} | {window.errors} "
                f"| {(percentile(window.waits, 50) or 0) * 1000:.0f} ms | {percentile(window.paces, 5) or 0:.1f} "
                f"| {self.gateway.megabytes():.1f} MB | {(self.gateway.cpu_seconds() - before[1]) / spent:.0%} "
                f"| {(process_time() - before[2]) / spent:.0%} |",
                flush=True,
            )

    async def run(self, streams: int, seconds: float, folder: Path) -> None:
        async with open_session() as session, asyncio.TaskGroup() as group:
            jobs = [self.keep_pushing(folder), *(self.stream(session, random.Random(n)) for n in range(streams))]
            tasks = [group.create_task(job) for job in jobs]
            await self.report(seconds)
            for task in tasks:
                task.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replies", type=Path, help="JSON Lines with a `text` field (default: three samples)")
    parser.add_argument("--streams", type=int, default=500, help="each gets 20 tokens a second, with no pauses")
    parser.add_argument("--minutes", type=float, default=15)
    args = parser.parse_args()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4 * args.streams)), hard))
    with (
        paced_engine(args.replies, f"--gap-ms={TOKEN_GAP_MS}") as engine,
        sayable("--upstream", engine.url) as gateway,
        tempfile.TemporaryDirectory() as folder,
    ):
        push_noise(gateway, NAME, Path(folder))
        uvloop.run(Soak(gateway).run(args.streams, 60 * args.minutes, Path(folder)))


if __name__ == "__main__":
    main()
