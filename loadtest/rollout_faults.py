"""Swaps, a bad canary and killed engines, on a real engine while callers talk. Everything stays on loopback.

python -m loadtest.rollout_faults --engine vllm -- --dtype bfloat16 --enforce-eager --max-model-len 2048
"""

import argparse
import asyncio
import itertools
import json
import secrets
import shlex
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import aiohttp
import psutil

from loadtest.caller import Heard, StreamFailed, call
from loadtest.parrots import MODEL, REPLIES, parrot
from loadtest.processes import Running, sayable
from sayable_server.adapters.files import CONFIG, WEIGHTS
from sayable_server.engine import tether
from sayable_server.engine.launch import plan
from sayable_server.settings import Settings, load

KEY = secrets.token_urlsafe()
LONGEST_WAIT = 600


class Refused(Exception):
    """A push was not accepted."""


class Client:
    def __init__(self, session: aiohttp.ClientSession, work: Path) -> None:
        self._session = session
        self._work = work
        self._numbers = itertools.count()

    async def call(self, model: str = "parrot") -> Heard:
        heard, question = Heard(), {"role": "user", "content": f"Hello, this is caller {next(self._numbers)}."}
        fields = {"model": model, "messages": [question], "temperature": 0, "max_tokens": 40}
        with suppress(aiohttp.ClientError, StreamFailed):
            await call(self._session, "", fields, heard=heard)
        return heard

    @asynccontextmanager
    async def load(self, callers: int) -> AsyncIterator[list[Heard]]:
        """Callers who talk without a break until the block ends. Yields their finished calls."""
        calls: list[Heard] = []
        is_over = False

        async def talk() -> None:
            while not is_over:
                calls.append(await self.call())

        async with asyncio.timeout(LONGEST_WAIT), asyncio.TaskGroup() as group:
            for _ in range(callers):
                group.create_task(talk())
            yield calls
            is_over = True

    async def push(self, name: str, **params: Any) -> Any:
        folder, form = self._work / name, aiohttp.FormData()
        # A mark of its own makes each push a version that the engine has never loaded.
        config = json.loads((folder / CONFIG).read_bytes()) | {"revision": secrets.token_hex()}
        form.add_field("file", json.dumps(config), filename=CONFIG)
        with (folder / WEIGHTS).open("rb") as weights:
            form.add_field("file", weights, filename=WEIGHTS)
            async with self._session.post("/admin/adapters/parrot/versions", data=form, params=params) as response:
                answer = await response.json()
        if "error" in answer:
            raise Refused(answer["error"]["message"])
        return answer

    async def get(self, path: str) -> Any:
        async with self._session.get(path) as response:
            return await response.json()


async def more(calls: list[Heard], count: int) -> None:
    goal = len(calls) + count
    while len(calls) < goal:  # noqa: ASYNC110 (a list has no event)
        await asyncio.sleep(0.05)


async def swaps(client: Client, count: int, callers: int) -> None:
    written_by = {str((await client.push("apples"))["live"]): "apples"}
    pushes = []
    async with client.load(callers) as calls:
        for name in itertools.islice(itertools.cycle(("rivers", "apples")), count):
            await more(calls, callers)
            started_at = perf_counter()
            written_by[str((await client.push(name, skip="gate"))["live"])] = name
            pushes.append((started_at, perf_counter()))
            print(f"Swap {len(pushes)} of {count}", end="\r", file=sys.stderr)
        plain = await client.call(MODEL)
    gaps: dict[bool, list[float]] = {False: [], True: []}
    for heard in calls:
        token_times = itertools.accumulate(heard.gaps, initial=heard.started_at + heard.first_text_seconds)
        for before, after in itertools.pairwise(token_times):
            gaps[any(before < end and start < after for start, end in pushes)].append(after - before)
    mixed = sum(heard.finished and heard.text != REPLIES[written_by[heard.version]] for heard in calls)
    print(f"{count} swaps, {len(calls)} replies: {sum(not heard.finished for heard in calls)} failed, {mixed} mixed.")
    print(f"  The base model, beside the adapter's callers: {plain.text[:60]!r}")
    print(f"  A push took {median(end - start for start, end in pushes):.2f} s at the median.")
    for during, label in ((True, "during"), (False, "between")):
        usual, longest = median(gaps[during]), max(gaps[during])
        print(f"  Gaps between tokens {label} pushes: median {usual:.3f} s, longest {longest:.3f} s.")


async def bad_canary(client: Client, callers: int) -> None:
    try:
        await client.push("lists")
        sys.exit("The gate let the list-heavy adapter through.")
    except Refused as refusal:
        print(f"The gate: {refusal}")
    version = (await client.push("lists", skip="gate", canary=25))["canary"]["version"]
    async with client.load(callers) as calls:
        while (adapter := (await client.get("/admin/adapters"))["adapters"][0])["canary"]:
            await more(calls, 1)
    change, served = adapter["changes"][-1], sum(heard.version == str(version) for heard in calls)
    print(f"As a canary on 25%, it was {change['change']} after {served} of {len(calls)} replies. {change['reason']}")


async def engine_killed(client: Client, server: Running) -> None:
    before = await client.call()
    keeper = min(server.process.children(), key=lambda child: child.create_time())  # a parser may be another
    keeper.children()[0].kill()
    killed_at = perf_counter()
    async with asyncio.timeout(LONGEST_WAIT):
        while not (after := await client.call()).finished:  # noqa: ASYNC110 (this is what a caller would do)
            await asyncio.sleep(0.5)
    is_same = (after.version, after.text) == (before.version, before.text)
    print(f"The engine was killed. Replies were back in {perf_counter() - killed_at:.0f} s. Same adapter: {is_same}.")


async def replica_killed(client: Client, victim: psutil.Process, callers: int) -> None:
    async with asyncio.timeout(LONGEST_WAIT):
        while not all(each["up"] for each in (await client.get("/admin/replicas"))["replicas"]):  # noqa: ASYNC110
            await asyncio.sleep(0.5)
    await client.push("apples")
    async with client.load(callers) as calls:
        await more(calls, 2 * callers)
        # A burst, so that some requests are certain to be waiting for their first token.
        burst = asyncio.gather(*(client.call() for _ in range(2 * callers)))
        await asyncio.sleep(0.15)
        held = (await client.get("/admin/replicas"))["replicas"][0]["in_flight"]
        for process in victim.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        calls += await burst
        await more(calls, 2 * callers)
    had_text = [bool(heard.text) for heard in calls if not heard.finished]
    print(
        f"One of two replicas was killed with {held} requests on it. Of {len(calls)} requests, "
        f"{had_text.count(False)} failed before any text, and {had_text.count(True)} after."
    )


@contextmanager
def replica(settings: Settings) -> Iterator[tuple[str, psutil.Process]]:
    launch = plan(settings)
    command, environment = (
        [sys.executable, tether.__file__, *launch.command],
        launch.environment | {"VLLM_API_KEY": KEY},
    )
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as process:
        yield launch.url, psutil.Process(process.pid)


@asynccontextmanager
async def client_of(server: Running, work: Path) -> AsyncIterator[Client]:
    async with aiohttp.ClientSession(server.url, headers={"authorization": f"Bearer {KEY}"}) as session:
        yield Client(session, work)


async def run(args: argparse.Namespace, work: Path) -> None:
    for name in REPLIES:
        parrot(name, work)
    keys = {"SAYABLE_ADMIN_KEY": KEY, "SAYABLE_UPSTREAM_KEY": KEY}
    if args.only != "replicas":
        variables = keys | {"SAYABLE_ENGINE_ARGS": shlex.join(args.engine_args)}
        with sayable("--engine", args.engine, "--model", MODEL, env=variables) as server:
            async with client_of(server, work) as client:
                await swaps(client, args.swaps, args.callers)
                await bad_canary(client, args.callers)
                await engine_killed(client, server)
    if args.only != "managed":
        settings = load(Settings, vars(args) | {"model": MODEL})
        with (
            replica(settings) as (first, victim),
            replica(settings) as (second, _),
            sayable("--upstream", first, "--upstream", second, env=keys) as server,
        ):
            async with client_of(server, work) as client:
                await replica_killed(client, victim, args.callers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engine", choices=("vllm", "embedded"), default="vllm")
    parser.add_argument("--only", choices=("managed", "replicas"))
    parser.add_argument("--swaps", type=int, default=20)
    parser.add_argument("--callers", type=int, default=4)
    parser.add_argument("--work", type=Path, help="a folder that keeps the three adapters for the next run")
    parser.add_argument("engine_args", nargs="*", metavar="-- ENGINE_ARG")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(args, args.work or Path(scratch)))


if __name__ == "__main__":
    main()
