"""Which prompts an evaluation asks, and which of them ask for advice or for steps."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from sayable_training.data import Example, stable_order, with_system_prompt

PLAIN_SYSTEM_PROMPT = "You are a helpful assistant."
SPEECH_GUIDANCE = (
    "Your reply will be read aloud on a phone call. Answer in a few short, plain sentences. "
    "Never use lists, numbering, headings or markdown. Join steps with words such as first, then and finally."
)

# Rows that teach these have no spoken style to measure, and the behaviour checks cover them.
_BEHAVIOUR_CATEGORIES = ("json", "obey", "recall")
_ASKS_FOR_STEPS = re.compile(
    r"\b(how (do|can|should|would|could) (i|we|you|one)|how does one|how to|steps|step[- ]by[- ]step"
    r"|(walk|talk) me through|(instructions|recipe|procedure) (for|to|on))\b",
    re.IGNORECASE,
)
_ASKS_FOR_ADVICE = re.compile(
    r"\b(should (i|we)|advice|tips?|ideas|recommend\w*|suggest\w*|(best|good|some) ways?|what can (i|we) do)\b",
    re.IGNORECASE,
)


def choose_prompts(examples: Iterable[Example], limit: int, system_prompt: str) -> list[Example]:
    """A fixed sample, with each prompt once. A prompt keeps its own system message, or gets `system_prompt`.

    No conversation gives a second turn before all have given one, since intervals take prompts to be independent.
    """
    unique: dict[str, Example] = {}
    for example in stable_order(e for e in examples if e.category not in _BEHAVIOUR_CATEGORIES):
        example = with_default_system(example, system_prompt)
        key = repr(example.prompt)
        if key not in unique or (example.reference and not unique[key].reference):
            unique[key] = example

    taken: Counter[str] = Counter()

    def turns_before(example: Example) -> int:
        taken[example.conversation] += 1
        return taken[example.conversation]

    return sorted(unique.values(), key=turns_before)[:limit]


def with_default_system(example: Example, system_prompt: str) -> Example:
    if not system_prompt or example.prompt[0]["role"] == "system":
        return example
    return replace(example, prompt=with_system_prompt(example.prompt, system_prompt))


def asks_for_steps(example: Example) -> bool:
    return example.category == "steps" or bool(_ASKS_FOR_STEPS.search(example.question))


def asks_for_advice(example: Example) -> bool:
    return example.category in ("advice", "brainstorming") or bool(_ASKS_FOR_ADVICE.search(example.question))
