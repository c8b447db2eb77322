"""The gateway's own CPU time for a streamed token, beside LiteLLM's proxy and vllm-router, over one stand-in engine.

python -m loadtest.gateway_cost [--replies FILE] [--peers DIR]
"""

import argparse
import asyncio
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import compress
from operator import truediv
from pathlib import Path

import aiohttp
import uvloop

from loadtest.caller import Heard, call, open_session, percentile
from loadtest.paced_engine import MODEL, tokens
from loadtest.processes import Running, free_port, paced_engine, running, sayable
from sayable import Speaker

PEERS = ["litellm[proxy]==1.108.22", "vllm-router==0.1.17"]
DIRECT = "No gateway"
LITELLM_KEY = "sk-benchmark-on-loopback"


@dataclass
class Contender:
    name: str
    server: Running
    headers: dict[str, str] = field(default_factory=dict)
    costs: list[float] = field(default_factory=list)
    heard: list[Heard] = field(default_factory=list)

    async def measure(self, streams: int, turns: int, seed: int) -> None:
        before = self.server.cpu_seconds()
        heard = await self.load(streams, turns, seed)
        self.costs.append((self.server.cpu_seconds() - before) / sum(h.usage["completion_tokens"] for h in heard))
        self.heard += heard

    @property
    def waits(self) -> list[float]:
        return [reply.first_text_seconds for reply in self.heard]

    async def load(self, streams: int, turns: int, seed: int) -> list[Heard]:
        async def conversation(session: aiohttp.ClientSession, choices: random.Random) -> list[Heard]:
            await asyncio.sleep(choices.random())  # Callers don't start in step.
            prompts = [[{"role": "user", "content": str(choices.randrange(10**6))}] for _ in range(turns)]
            return [
                await call(session, self.server.url, {"model": MODEL, "messages": m}, self.headers) for m in prompts
            ]

        async with open_session() as session:
            callers = (conversation(session, random.Random(f"{seed}/{caller}")) for caller in range(streams))
            return [reply for replies in await asyncio.gather(*callers) for reply in replies]


def install_peers(folder: Path) -> None:
    if not all((folder / "bin" / name).exists() for name in ("litellm", "vllm-router")):
        uv = [sys.executable, "-m", "uv"]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", folder, *PEERS], check=True)


def start(stack: ExitStack, args: argparse.Namespace) -> list[Contender]:
    engine = stack.enter_context(paced_engine(args.replies))
    gateway = stack.enter_context(sayable("--upstream", engine.url))

    config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "litellm.yaml")
    target = {"model": f"hosted_vllm/{MODEL}", "api_base": f"{engine.url}/v1"}
    config.write_text(json.dumps({"model_list": [{"model_name": MODEL, "litellm_params": target}]}))
    command = [str(args.peers / "bin" / "litellm"), "--config", str(config), "--host", "127.0.0.1"]
    offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_MASTER_KEY": LITELLM_KEY}
    litellm = stack.enter_context(running(command, "/health/liveliness", offline))

    command = [str(args.peers / "bin" / "vllm-router"), "--worker-urls", engine.url, "--host", "127.0.0.1"]
    command += ["--log-level", "error", "--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())]
    router = stack.enter_context(running(command, "/v1/models"))
    return [
        Contender("LiteLLM", litellm, {"Authorization": f"Bearer {LITELLM_KEY}"}),
        Contender("vllm-router", router),
        Contender("Sayable", gateway),
        Contender("Sayable, by sentence", gateway, {"X-Sayable-Chunk": "sentence"}),
        Contender("Sayable, repair off", gateway, {"X-Sayable-Repair": "off"}),
        Contender(DIRECT, engine),
    ]


async def compare(contenders: list[Contender], args: argparse.Namespace) -> None:
    for contender in contenders:
        await contender.load(args.streams, 1, seed=-1)
    # Taking turns spreads any other work on the machine over all of them.
    for round_number in range(args.rounds):
        print(f"Round {round_number + 1} of {args.rounds}", file=sys.stderr)
        for contender in contenders:
            await contender.measure(args.streams, args.turns, round_number)


def report(contenders: list[Contender]) -> None:
    # A first token such as `**` is text to a router, but has nothing to say, so repair waits for the engine's next.
    is_word = [bool(Speaker().feed(tokens(reply.text)[0])) for reply in contenders[-1].heard]
    print(
        "| | CPU a token, median (range) | Of LiteLLM's | Of vllm-router's | First text, p50 / p95 "
        f"| The same, for the {statistics.fmean(is_word):.0%} whose first token can be spoken |\n{'|---' * 6}|"
    )
    for contender in contenders:
        cost, low, high = statistics.median(contender.costs), min(contender.costs), max(contender.costs)
        # A shared machine's speed drifts, so each round is set against the peers' same round.
        litellm, router = (statistics.median(map(truediv, contender.costs, peer.costs)) for peer in contenders[:2])
        cpu = f"{cost * 1e6:.0f} µs ({low * 1e6:.0f} to {high * 1e6:.0f}) | {litellm:.3f} | {router:.2f}"
        waits = f"{_spread(contender.waits)} | {_spread(compress(contender.waits, is_word))}"
        print(f"| {contender.name} | {'| |' if contender.name == DIRECT else cpu} | {waits} |")


def _spread(waits: Iterable[float]) -> str:
    seconds = list(waits)
    return " / ".join(f"{(percentile(seconds, percent) or 0) * 1000:.1f}" for percent in (50, 95)) + " ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replies", type=Path, help="JSON Lines with a `text` field (default: three samples)")
    parser.add_argument(
        "--peers", type=Path, default=Path(".venv-gateways"), help="their environment; built if missing"
    )
    parser.add_argument("--streams", type=int, default=32)
    parser.add_argument("--turns", type=int, default=4, help="requests on each stream in a round")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    install_peers(args.peers)
    with ExitStack() as stack:
        contenders = start(stack, args)
        uvloop.run(compare(contenders, args))
    report(contenders)


if __name__ == "__main__":
    main()
