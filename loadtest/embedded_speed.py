"""The embedded engine's pace for concurrent calls, and what it saves by reusing a conversation's prefix.

python -m loadtest.embedded_speed [--model ID] [--adapter DIR]
"""

import argparse
import asyncio
import secrets
import statistics
from pathlib import Path

import aiohttp

from loadtest.caller import call
from loadtest.processes import sayable
from sayable_server.settings import DEFAULT_MODEL

TOKENS = 64
TOPICS = ["sleep better", "learn to swim", "plan a trip", "bake bread", "save money", "train a dog", "fix a tap"]
RULE = "Rule {}: when a caller asks about an order, confirm their name and postcode, and then say what happens next. "
RAW = {"X-Sayable-Repair": "off"}  # So that the first text is the first token.


async def slowest_pace(session: aiohttp.ClientSession, url: str, model: str, calls: int) -> float:
    fields = {"model": model, "max_tokens": TOKENS, "ignore_eos": True, "temperature": 0.7}
    prompts = [[{"role": "user", "content": f"How do I {TOPICS[n % len(TOPICS)]}?"}] for n in range(calls)]
    heard = await asyncio.gather(*(call(session, url, {**fields, "messages": prompt}, RAW) for prompt in prompts))
    return (TOKENS - 1) / max(reply.total_seconds - reply.first_text_seconds for reply in heard)


async def two_turns(session: aiohttp.ClientSession, url: str, model: str) -> tuple[int, float, float]:
    # Its own first words keep each conversation from starting on an earlier one.
    system = f"Call {secrets.token_hex(2)}. " + "".join(RULE.format(number) for number in range(37))
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "Where is my order?"}]
    first = await call(session, url, {"model": model, "messages": messages, "max_tokens": 24}, RAW)
    messages += [{"role": "assistant", "content": first.text}, {"role": "user", "content": "Can I change the address?"}]
    second = await call(session, url, {"model": model, "messages": messages, "max_tokens": 4}, RAW)
    return first.usage["prompt_tokens"], first.first_text_seconds, second.first_text_seconds


async def measure(url: str, models: list[str], rounds: int) -> None:
    print("| Model | 1 call | Slowest of 4 | Slowest of 8 | Prompt | First turn | Second turn | Ratio |")
    print("|---" * 8 + "|")
    async with aiohttp.ClientSession() as session:
        for model in models:
            cells = [model]
            for calls in (1, 4, 8):
                pace = statistics.median([await slowest_pace(session, url, model, calls) for _ in range(rounds)])
                cells.append(f"{pace:.1f} tokens/s")
            runs = [await two_turns(session, url, model) for _ in range(rounds)]
            length, first, second = (statistics.median(column) for column in zip(*runs, strict=True))
            cells += [f"{length:.0f} tokens", f"{first:.2f} s", f"{second:.2f} s", f"{second / first:.2f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--adapter", type=Path, help="a PEFT folder to measure too")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with sayable("--engine", "embedded", "--model", args.model) as server:
        if args.adapter:
            server.push("adapter", args.adapter)
        asyncio.run(measure(server.url, [args.model, "adapter"] if args.adapter else [args.model], args.rounds))


if __name__ == "__main__":
    main()
