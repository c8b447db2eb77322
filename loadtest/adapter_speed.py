"""What an adapter does to a call on real vLLM, beside the base, the prompted base, and the adapter merged.

python -m loadtest.adapter_speed ADAPTER [--rate R ...] [--vllm=ARGS]     (needs `vllm` on PATH)
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import uvloop

from loadtest.caller import call, open_session
from loadtest.calls import report
from loadtest.calls.script import OPENINGS, SYSTEM_PROMPT
from loadtest.calls.traffic import Plan, Step, run_step
from loadtest.processes import sayable
from sayable_training.evaluation.prompts import SPEECH_GUIDANCE
from sayable_training.responders import base_of


async def one_at_a_time(plan: Plan, turns: int) -> Step:
    """With the engine to itself, a reply's time is the engine's time for that turn."""
    step = Step(rate=0)
    async with open_session() as session:
        for question in ("Hello?", *OPENINGS[:turns]):
            messages = [{"role": "system", "content": plan.system_prompt}, {"role": "user", "content": question}]
            fields = {"model": plan.model, "messages": messages, "max_tokens": plan.max_tokens, "temperature": 0.7}
            step.heard.append(await call(session, plan.url, fields, {"X-Sayable-Details": "on"}))
    del step.heard[0]  # It put the system prompt in the prefix cache.
    return step


def measure(name: str, plan: Plan, args: argparse.Namespace) -> None:
    alone = report.Figures.of(uvloop.run(one_at_a_time(plan, args.turns)))
    steps = []
    for rate in sorted(args.rate):
        steps.append(report.Figures.of(uvloop.run(run_step(replace(plan, seconds=args.seconds), rate))))
        if not steps[-1].holds(args.budget_ms):
            break
    held = (
        f"{report.calls_held(steps, args.budget_ms):g}{' or more' * steps[-1].holds(args.budget_ms)}" if steps else "-"
    )
    print(
        f"| {name} | {alone.first_sentence_ms['p50']:.0f} ms | {alone.reply_seconds:.1f} s "
        f"| {alone.speech_seconds:.0f} s | {alone.raw_lur:.0%} | {held} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("adapter", type=Path)
    parser.add_argument("--turns", type=int, default=len(OPENINGS), help="asked one at a time")
    parser.add_argument("--rate", type=float, nargs="*", default=[0.1, 0.2, 0.4], help="new calls a second")
    parser.add_argument("--seconds", type=float, default=60, help="at each rate")
    parser.add_argument("--budget-ms", type=float, default=3000, help="for the first sentence, at p95")
    parser.add_argument("--vllm", default="", metavar="ARGS", help="for `vllm serve`, in one string")
    args = parser.parse_args()
    base, env = base_of(args.adapter), {"SAYABLE_ENGINE_ARGS": args.vllm}

    print("| | First sentence, p50 | Engine time a turn | Speech a turn | Raw LUR | Calls held |\n" + "|---" * 6 + "|")
    with sayable("--engine", "vllm", "--model", base, env=env) as server:
        server.push("adapter", args.adapter)
        measure("Base", Plan(server.url, base), args)
        measure("Prompted base", Plan(server.url, base, system_prompt=f"{SYSTEM_PROMPT} {SPEECH_GUIDANCE}"), args)
        measure("Adapter", Plan(server.url, "adapter"), args)
    with tempfile.TemporaryDirectory() as folder:
        merged = f"{folder}/merged"
        subprocess.run([sys.executable, "-m", "sayable", "merge", args.adapter, "--out", merged], check=True)
        with sayable("--engine", "vllm", "--model", merged, env=env) as server:
            measure("Adapter, merged", Plan(server.url, merged), args)


if __name__ == "__main__":
    main()
