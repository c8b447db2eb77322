"""Calls that arrive at random, talk for some turns, pause, and now and then barge in."""

import asyncio
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import perf_counter, process_time

import aiohttp

from loadtest.caller import Heard, StreamFailed, call, open_session
from loadtest.calls.script import FOLLOW_UPS, OPENINGS, SYSTEM_PROMPT


@dataclass(frozen=True)
class Plan:
    url: str
    model: str
    headers: Mapping[str, str] = field(default_factory=dict)
    system_prompt: str = SYSTEM_PROMPT
    seconds: float = 60  # for which calls arrive
    max_calls: int = 2000
    turns: int = 4
    pause: float = 6  # the mean, for listening and then speaking
    barge_in: float = 0.15
    max_tokens: int = 256
    timeout: float = 60  # for one reply
    seed: int = 0


@dataclass
class Step:
    """What happened at one arrival rate."""

    rate: float
    calls: int = 0
    calls_at_once: float = 0.0  # the mean over the step's second half, by when calls have built up
    heard: list[Heard] = field(default_factory=list)
    errors: Counter[str] = field(default_factory=Counter)
    own_cpu: float = 0.0  # the share of a core that the load test itself took


async def run_step(plan: Plan, rate: float) -> Step:
    """Ends at most `plan.timeout` after `plan.seconds`, since no turn starts after that."""
    step, draw = Step(rate), random.Random(f"{plan.seed}/{rate}")
    started_at, cpu_before = perf_counter(), process_time()
    halfway, end = started_at + plan.seconds / 2, started_at + plan.seconds

    async def timed(session: aiohttp.ClientSession, seed: float) -> None:
        began = perf_counter()
        await _converse(session, plan, step, random.Random(seed), end)
        step.calls_at_once += max(0, min(perf_counter(), end) - max(began, halfway)) / (end - halfway)

    async with open_session() as session, asyncio.TaskGroup() as calls:
        # Arrivals keep to their own clock, so that a slow server gets no fewer of them.
        arrival = started_at
        while arrival < end and step.calls < plan.max_calls:
            await asyncio.sleep(arrival - perf_counter())
            calls.create_task(timed(session, draw.random()))
            step.calls += 1
            arrival += draw.expovariate(rate)
    step.own_cpu = (process_time() - cpu_before) / (perf_counter() - started_at)
    return step


async def _converse(session: aiohttp.ClientSession, plan: Plan, step: Step, draw: random.Random, end: float) -> None:
    # A detail of its own makes each call a separate conversation, with only the system prompt's start in common.
    messages = [{"role": "system", "content": f"{plan.system_prompt} This is call {draw.randrange(10**6)}."}]
    headers = {"X-Sayable-Details": "on", **plan.headers}
    for turn in range(plan.turns):
        if perf_counter() >= end:
            return
        messages.append({"role": "user", "content": draw.choice(FOLLOW_UPS if turn else OPENINGS)})
        fields = {"model": plan.model, "messages": messages, "max_tokens": plan.max_tokens, "temperature": 0.7}
        hang_up_after = draw.randrange(1, 80) if draw.random() < plan.barge_in else None
        try:
            async with asyncio.timeout(plan.timeout):
                heard = await call(session, plan.url, fields, headers, hang_up_after=hang_up_after)
        except (aiohttp.ClientError, TimeoutError, StreamFailed, ValueError, LookupError) as error:
            step.errors[_kind_of(error)] += 1
            return
        step.heard.append(heard)
        messages.append({"role": "assistant", "content": heard.text})
        await asyncio.sleep(min(plan.pause * draw.uniform(0.5, 1.5), end - perf_counter()))


def _kind_of(error: Exception) -> str:
    match error:
        case aiohttp.ClientResponseError():
            return f"status {error.status}"
        case TimeoutError():
            return "timed out"
        case aiohttp.ClientError():
            return "connection failed"
        case StreamFailed():
            return str(error)
    return "not a chat completion"
