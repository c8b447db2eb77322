"""Load a server as callers would, at rising rates, and find the most calls that it holds within a latency budget.

Aim it only at a server that you run. Its key goes in SAYABLE_API_KEY.
"""

import argparse
import asyncio
import itertools
import os
import sys
from pathlib import Path

import aiohttp
import uvloop

from loadtest.calls import report
from loadtest.calls.traffic import Plan, run_step
from sayable.errors import SayableError
from sayable_server.settings import root_url
from sayable_training.commands.options import at_least
from sayable_training.data.files import read_file

positive, count = at_least(0.001), at_least(1)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError("must be from 0 to 1")
    return float(text)


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m loadtest.calls", description=__doc__)
    add = parser.add_argument
    add("url", help="any OpenAI-compatible server, with or without /v1")
    add("--model", help="default: the first that the server lists")
    add("--rate", type=positive, nargs="+", default=[0.25, 0.5, 1, 2], help="new calls a second, one step each")
    add("--seconds", type=positive, default=Plan.seconds, help="of each step (%(default)s)")
    add("--max-calls", type=count, default=Plan.max_calls, help="in each step (%(default)s)")
    add("--turns", type=count, default=Plan.turns, help="in each call (%(default)s)")
    add("--pause", type=positive, default=Plan.pause, help="mean seconds between turns (%(default)s)")
    add("--barge-in", type=share, default=Plan.barge_in, help="share of replies that are interrupted (%(default)s)")
    add("--max-tokens", type=count, default=Plan.max_tokens, help="(%(default)s)")
    add("--timeout", type=positive, default=Plan.timeout, help="seconds for one reply (%(default)s)")
    add("--budget-ms", type=positive, default=1000, help="for the first sentence, at p95 (%(default)s)")
    add("--system", type=Path, metavar="FILE", help="your agent's system prompt (default: one of 900 tokens)")
    add("--sentences", action="store_true", help="ask for one sentence a delta")
    add("--seed", type=int, default=Plan.seed)
    add("--out", type=Path, metavar="DIR", help="a new folder for the JSON and the plot (default: load-N)")
    return parser


async def first_model(url: str, headers: dict[str, str]) -> str:
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(10), raise_for_status=True) as session,
            session.get(f"{url}/v1/models", headers=headers) as response,
        ):
            return str((await response.json())["data"][0]["id"])
    except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError) as error:
        raise SayableError(f"{url} lists no models ({error}). Check the URL and SAYABLE_API_KEY.") from None


async def run(args: argparse.Namespace) -> None:
    out = args.out or next(path for n in itertools.count(1) if not (path := Path(f"load-{n}")).exists())
    if out.exists():
        raise SayableError(f"{out} exists. Choose another --out.")
    url = root_url(args.url)
    headers = {"Authorization": f"Bearer {key}"} if (key := os.environ.get("SAYABLE_API_KEY")) else {}
    headers |= {"X-Sayable-Chunk": "sentence"} if args.sentences else {}
    same = ("seconds", "max_calls", "turns", "pause", "barge_in", "max_tokens", "timeout", "seed")
    system = read_file(args.system).strip() if args.system else Plan.system_prompt
    model = args.model or await first_model(url, headers)
    plan = Plan(url, model, headers, system, **{name: getattr(args, name) for name in same})

    steps = []
    for rate in sorted(args.rate):
        print(f"{rate:g} calls a second, for {plan.seconds:g} s", file=sys.stderr)
        steps.append(report.Figures.of(await run_step(plan, rate)))
        if not steps[-1].holds(args.budget_ms):
            break  # More load would only hurt the server.
    print(report.table(steps, args.budget_ms))
    out.mkdir(parents=True)
    report.write_json(steps, args.budget_ms, out / "results.json")
    await asyncio.to_thread(report.write_plot, steps, args.budget_ms, out / "latency.png")
    print(f"Wrote results.json and latency.png in {out}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    try:
        uvloop.run(run(parser().parse_args(arguments)))
    except (SayableError, OSError, ValueError) as error:
        sys.exit(f"loadtest.calls: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
