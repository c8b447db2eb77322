"""Short completions that warm an adapter, and show whether the engine really applies it."""

import math
from typing import Any

from sayable_server.engine.failures import broken_reply

# Sharing a batch with other calls moves a bfloat16 log probability by up to about this much.
NOISE = 0.3
WARM_UP = {
    "messages": [{"role": "user", "content": "How do I make a good cup of tea?"}],
    "temperature": 0,
    "max_tokens": 2,
}
COMPARED = {**WARM_UP, "max_tokens": 4, "logprobs": True, "top_logprobs": 10}


def size(plain: Any, adapted: Any) -> float:
    """From two responses to COMPARED: how far any likely token's log probability moved, while the texts agree."""
    largest = 0.0
    for (plain_token, before), (adapted_token, after) in zip(_steps(plain), _steps(adapted), strict=False):
        shifts = (abs(before[token] - after[token]) for token in before.keys() & after.keys())
        largest = max(largest, max(shifts, default=math.inf))
        if plain_token != adapted_token:
            break
    return largest


def _steps(response: Any) -> list[tuple[str, dict[str, float]]]:
    try:
        return [
            (step["token"], {rival["token"]: rival["logprob"] for rival in step["top_logprobs"]})
            for step in response["choices"][0]["logprobs"]["content"]
        ]
    except (LookupError, TypeError):
        raise broken_reply("gives no log probabilities to check an adapter by. Push with --skip effect") from None
