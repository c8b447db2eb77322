"""Capture, train and push with the real commands, and compare raw LUR on prompts that the loop never saw."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import aiohttp

from loadtest.caller import call
from loadtest.parrots import MODEL
from loadtest.processes import running
from sayable import score
from sayable_training.data import BUNDLED, load_examples, stable_order
from sayable_training.pairs import DEFAULT_TEACHER

SAYABLE = (sys.executable, "-m", "sayable")


async def ask(url: str, model: str, questions: Sequence[str], max_tokens: int) -> str:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=16), timeout=aiohttp.ClientTimeout()
    ) as session:
        fields = {"model": model, "temperature": 0, "max_tokens": max_tokens}
        requests = (fields | {"messages": [{"role": "user", "content": question}]} for question in questions)
        replies = await asyncio.gather(*(call(session, url, each, {"X-Sayable-Repair": "off"}) for each in requests))
    scores = [score(reply.text) for reply in replies]
    lists, words = sum(each.has_list for each in scores), fmean(each.words for each in scores)
    return f"{lists} of {len(scores)} replies have a list, at {words:.0f} words a reply."


def loop(args: argparse.Namespace, work: Path) -> None:
    def sayable(*arguments: object) -> None:
        subprocess.run([*SAYABLE, *map(str, arguments)], check=True)

    asked = (example for example in load_examples(BUNDLED) if example.category in ("steps", "advice"))
    questions = list(dict.fromkeys(example.question for example in stable_order(asked)))
    calls, unseen = questions[: args.calls], questions[args.calls :][: args.unseen]
    data, pairs, adapter = work / "data", work / "pairs.jsonl", work / "adapter"
    serve = [*SAYABLE, "serve", "--engine", args.engine, "--model", args.model, "--data-dir", str(data)]

    if not (data / "captures").exists():
        with running([*serve, "--capture"], "/readyz") as server:
            print("Captured calls:", asyncio.run(ask(server.url, args.model, calls, args.max_tokens)), flush=True)
    if not pairs.exists():
        teaching = ("--teacher", args.teacher, "--tries", 1, "--limit", args.pairs)
        sayable("pairs", "rewrite", data / "captures", "--out", pairs, *teaching)
    if not adapter.exists():
        # Without the bundled replies, so that all that it learns comes from the captures.
        settings = (f"model={args.model}", f"data={pairs}", "sft.add_bundled=false", "sft.epochs=4", "report.prompts=0")
        sayable("train", "quick", "--out", adapter, *(f"--set={setting}" for setting in settings))
    with running(serve, "/readyz") as server:
        sayable("adapters", "push", "learned", adapter, "--url", server.url, "--data-dir", data)
        for model in (args.model, "learned"):
            print(f"New prompts, {model}:", asyncio.run(ask(server.url, model, unseen, args.max_tokens)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--teacher", default=DEFAULT_TEACHER)
    parser.add_argument("--engine", choices=("vllm", "embedded"), default="embedded")
    parser.add_argument("--calls", type=int, default=64)
    parser.add_argument("--pairs", type=int, default=24, help="the most captures that the teacher gets")
    parser.add_argument("--unseen", type=int, default=32)
    parser.add_argument("--max-tokens", type=int, default=100)
    parser.add_argument("--work", type=Path, help="a folder that keeps each step's result, to go on from")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        loop(args, args.work or Path(scratch))


if __name__ == "__main__":
    main()
