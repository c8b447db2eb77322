"""Pairs of replies that differ in how well they suit speech, for a listener or a judge to choose between.

Two replies sampled the same way tend to be equally poor, and a choice between them teaches little. So each side comes
from its own configuration of model, guidance and temperature, or is the data's own answer.
"""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import sayable
from sayable.errors import SayableError
from sayable_training.data import Example, Message, stable_order, with_system_prompt
from sayable_training.memo import Memo
from sayable_training.pairs.spoken import why_unspoken
from sayable_training.pairs.teacher import find_teacher
from sayable_training.progress import say
from sayable_training.responders import Answer, Sampling, ask

_ROLE = "You are a friendly, truthful assistant that people talk to out loud."
GUIDANCE = {
    "none": _ROLE,
    "brief": f"{_ROLE} Answer briefly, the way you would in conversation, with nothing that can't be said aloud.",
    "easy": f"{_ROLE} Answer in short sentences and everyday words, so that a child of ten can follow.",
    "full": (
        f"{_ROLE} The listener hears your answer once and can't look back. Give the key facts in two to four short "
        "sentences, one idea in each, in everyday words. Use no lists, headings, brackets, symbols or jargon. "
        "If there are many steps, say the first three and offer to go on."
    ),
}
TEMPERATURES = (0.4, 0.7, 1.0)  # above 1, small models babble
MAX_TOKENS = 256


class Configuration(NamedTuple):
    model: str
    guidance: str
    temperature: float

    def __str__(self) -> str:
        if self == REFERENCE:
            return self.model
        return f"{self.model} guidance={self.guidance} temperature={self.temperature:g}"

    def request(self, example: Example) -> list[Message]:
        return with_system_prompt(example.prompt, GUIDANCE[self.guidance])


REFERENCE = Configuration("reference", "", 0)
Match = tuple[Configuration, Configuration]


class Side(NamedTuple):
    text: str
    config: Configuration


@dataclass(frozen=True)
class Pair:
    example: Example
    a: Side
    b: Side

    def as_row(self) -> dict[str, object]:
        """The form that `sayable study serve` reads. The prompt holds no guidance."""
        sides = {name: {"text": text, "config": str(config)} for name, (text, config) in (("a", self.a), ("b", self.b))}
        return {"prompt": self.example.prompt, **sides, "conversation": self.example.conversation}


def keep_spoken(examples: Sequence[Example]) -> tuple[list[Example], str]:
    """The examples whose prompt a person would say, and a line that counts the others by reason."""
    reasons = [why_unspoken(example) for example in examples]
    kept = [example for example, reason in zip(examples, reasons, strict=True) if not reason]
    counts = "".join(f" Left out {count}: {reason}." for reason, count in Counter(filter(None, reasons)).most_common())
    if not kept:
        raise SayableError(f"none of the prompts is one that a person would say.{counts} Bring spoken questions.")
    return kept, f"{len(kept)} of {len(examples)} prompts would be spoken.{counts}"


def matches(configurations: Sequence[Configuration], seed: int) -> Iterator[Match]:
    """An endless round-robin: in a round each configuration plays once, so a run of any length is even."""
    players: list[Configuration | None] = [*configurations, *[None] * (len(configurations) % 2)]
    random.Random(seed).shuffle(players)
    for number in itertools.count():
        for one, other in zip(players[: len(players) // 2], reversed(players), strict=False):
            if one and other:
                yield (one, other) if number % 2 else (other, one)
        players.insert(1, players.pop())


def sample_pairs(
    examples: Sequence[Example],
    models: Sequence[str],
    journal: Path,
    *,
    count: int | None = None,
    temperatures: Sequence[float] = TEMPERATURES,
    max_tokens: int = MAX_TOKENS,
    seed: int = 0,
) -> list[Pair]:
    """`count` pairs, or one for each prompt, less those with an empty side, equal sides or an equal twin.

    Replies go to `journal` as they arrive, so the same call resumes an interrupted one.
    """
    grid = list(dict.fromkeys(itertools.starmap(Configuration, itertools.product(models, GUIDANCE, temperatures))))
    without_reference, with_reference = matches(grid, seed), matches([*grid, REFERENCE], seed)
    prompts = _once_each(examples)
    plan = [
        (example, next(with_reference if example.reference else without_reference))
        for example in itertools.islice(itertools.cycle(prompts), count or len(prompts))
    ]
    wanted = [(example, config) for example, match in plan for config in match]
    sides = iter(_sides(wanted, journal, max_tokens, seed))
    pairs: dict[object, Pair] = {}
    for example, _ in plan:
        a, b = next(sides), next(sides)
        if a.text and b.text and a.text != b.text:
            pairs.setdefault((repr(example.prompt), frozenset((a.text, b.text))), Pair(example, a, b))
    if not pairs:
        raise SayableError("no pair has two different, whole replies. Allow more tokens, or try another model.")
    if len(pairs) < len(plan):
        say(f"Left out {len(plan) - len(pairs)} of {len(plan)} pairs, for an empty side, equal sides or a twin.")
    return list(pairs.values())


def _once_each(examples: Sequence[Example]) -> list[Example]:
    with_references_last = sorted(examples, key=lambda example: bool(example.reference))
    return stable_order({repr(example.prompt): example for example in with_references_last}.values())


def _sides(wanted: Sequence[tuple[Example, Configuration]], journal: Path, max_tokens: int, seed: int) -> list[Side]:
    texts = [example.reference or "" for example, _ in wanted]
    batches: dict[str, dict[float, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (_, config) in enumerate(wanted):
        if config != REFERENCE:
            batches[config.model][config.temperature].append(index)
    responders = {model: find_teacher(model) for model in batches}
    memo = Memo(journal)
    for model, by_temperature in batches.items():
        responder = responders.pop(model)  # one model is in memory at a time
        for temperature, indexes in sorted(by_temperature.items()):
            requests = [config.request(example) for example, config in (wanted[index] for index in indexes)]
            label = f"{model} at {temperature:g}"
            answers = ask(responder, requests, Sampling(temperature, max_tokens, seed), memo, label)
            for index, answer in zip(indexes, answers, strict=True):
                texts[index] = _whole_sentences(answer)
    return [Side(text, config) for text, (_, config) in zip(texts, wanted, strict=True)]


def _whole_sentences(answer: Answer) -> str:
    """A reply that stops mid-word would lose for our token limit, and not for its style."""
    if not answer.cut_off:
        return answer.text
    return "".join(sayable.SentenceSplitter().feed(answer.text)).strip() or answer.text
