"""How often and how soon the canaries' sequential test decides, on simulated calls with known fault rates."""

import argparse
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median

from sayable_server.rollout.evidence import Evidence
from sayable_server.rollout.faults import NO_FAULT, Fault

MOST_REPLIES = 20_000
USUAL = {Fault.UNSPEAKABLE: 0.05, Fault.EMPTY: 0.002, Fault.LOOPING: 0.005, Fault.CUT_OFF: 0.03, Fault.ERROR: 0.005}


@dataclass(frozen=True)
class Scenario:
    live_lur: float
    canary_lur: float
    share: float = 0.1
    turns: int = 1
    clustered: bool = False  # A third of the callers draw all the faults.
    others: Mapping[Fault, float] = field(default_factory=lambda: USUAL)


@dataclass(frozen=True)
class Summary:
    rolled_back: float
    promoted: float
    median_replies: float  # on the canary, until the verdict
    p95_replies: float


def rollout(scenario: Scenario, chance: random.Random) -> tuple[str | None, int]:
    evidence, replies, conversation = Evidence(), 0, 0
    while replies < MOST_REPLIES:
        conversation += 1
        on_canary = chance.random() < scenario.share
        rates = {**scenario.others, Fault.LIST: scenario.canary_lur if on_canary else scenario.live_lur}
        weight = chance.choice((0, 0, 3)) if scenario.clustered else 1
        for _ in range(scenario.turns):
            faults = NO_FAULT
            for fault, rate in rates.items():
                if chance.random() < rate * weight:
                    faults |= fault
            is_news = (evidence.canary if on_canary else evidence.live).add(conversation, faults)
            replies += on_canary
            if on_canary and is_news and (verdict := evidence.judge()):
                return verdict[0], replies
    return None, replies


def simulate(scenario: Scenario, runs: int, seed: int = 0) -> Summary:
    chance = random.Random(seed)
    verdicts, replies = zip(*(rollout(scenario, chance) for _ in range(runs)), strict=True)
    rolled_back, promoted = verdicts.count("rolled_back") / runs, verdicts.count("promoted") / runs
    return Summary(rolled_back, promoted, median(replies), sorted(replies)[int(0.95 * runs)])


SCENARIOS = [
    Scenario(0.02, 0.02),
    Scenario(0.02, 0.02, share=0.5),
    Scenario(0.3, 0.3, share=0.5, others=dict.fromkeys(USUAL, 0.05)),
    Scenario(0.1, 0.1, share=0.5, turns=5, clustered=True),
    *(Scenario(0.02, 0.3, share=share) for share in (0.01, 0.1, 0.25, 0.5)),
    Scenario(0.02, 0.3, turns=5),
    Scenario(0.02, 0.3, turns=5, clustered=True),
    Scenario(0.02, 0.1),
    Scenario(0.3, 0.02),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("Raw LUR      Share  Turns  Rolled back  Promoted  Canary replies: median, p95")
    for scenario in SCENARIOS:
        found = simulate(scenario, runs)
        setting = f"{scenario.live_lur:3.0%} to {scenario.canary_lur:3.0%}  {scenario.share:6.0%}  {scenario.turns:4}"
        verdicts = f"{found.rolled_back:11.1%}  {found.promoted:8.1%}"
        replies = f"{found.median_replies:22.0f}, {found.p95_replies:.0f}"
        print(f"{setting}{'*' if scenario.clustered else ' '}  {verdicts}  {replies}", flush=True)
    print("* A third of the callers draw all the faults.")


if __name__ == "__main__":
    main()
