"""Time to first text with live parsing off and on, from gateways that take turns over one stand-in engine.

python -m loadtest.live_parsing [--replies FILE]
"""

import argparse
import asyncio
import re
import statistics
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from loadtest.gateway_cost import Contender, compare
from loadtest.processes import paced_engine, sayable

# Two gateways with parsing off show how far figures differ by chance.
SHARES = {"off": "0", "off, again": "0", "a tenth of replies": "0.1", "every reply": "1"}


def _count(url: str, name: str) -> int:
    with urllib.request.urlopen(f"{url}/metrics") as response:
        values = re.findall(rf"^sayable_{name}_total\S* (\S+)$", response.read().decode(), re.MULTILINE)
    return round(sum(map(float, values)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replies", type=Path, help="JSON Lines with a `text` field (default: three samples)")
    parser.add_argument("--streams", type=int, default=32)
    parser.add_argument("--turns", type=int, default=2, help="requests on each stream in a round")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with ExitStack() as stack:
        engine = stack.enter_context(paced_engine(args.replies))
        contenders = [
            Contender(name, stack.enter_context(sayable("--upstream", engine.url, "--parse-share", share)))
            for name, share in SHARES.items()
        ]
        asyncio.run(compare(contenders, args))
        print("| Parsing | Calls | First text, p50 | p95 | Sentences parsed | Replies dropped |\n" + "|---" * 6 + "|")
        for each in contenders:
            cuts = [f"{cut * 1000:.1f} ms" for cut in statistics.quantiles(each.waits, n=20)]
            parsed, dropped = (_count(each.server.url, name) for name in ("parsed_sentences", "parses_dropped"))
            print(f"| {each.name} | {len(each.waits)} | {cuts[9]} | {cuts[18]} | {parsed} | {dropped} |")


if __name__ == "__main__":
    main()
