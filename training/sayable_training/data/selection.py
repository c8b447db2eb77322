"""Choosing among examples: duplicates, list-heavy turns, and the split for evaluation."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sayable
from sayable.errors import SayableError
from sayable_training.data.example import Example, Message, digest

HELD_OUT = 0.1
_OPENING_WORDS = 6
_END_MARK = re.compile(r"[.,!?](?!\w)")


class Split(NamedTuple):
    train: list[Example]
    held_out: list[Example]


def with_lists(examples: Iterable[Example]) -> list[Example]:
    """The turns in which the agent used a list."""
    return [example for example in examples if example.completion and sayable.score(example.completion).has_list]


def deduplicate(examples: Iterable[Example]) -> list[Example]:
    """Keep the first of the examples with equal replies whose prompts differ only in case, spacing or end marks."""
    unique: dict[object, Example] = {}
    for example in examples:
        unique.setdefault((_wording(example.prompt), example.completion, example.chosen, example.rejected), example)
    return list(unique.values())


def split(examples: Sequence[Example], held_out: float = HELD_OUT) -> Split:
    """Set whole conversations aside for evaluation: a share of them (below 1), or enough for that many examples.

    A hash of its id decides where a conversation goes, so the order of rows doesn't matter, and adding rows
    doesn't move a conversation across a share's line. A training example whose turns also occur in a held-out
    conversation is dropped, whatever its system prompt.
    """
    conversations: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        conversations[_conversation(example)].append(example)
    if held_out <= 0:
        return Split(list(examples), [])
    if len(conversations) < 2:
        raise SayableError("the data holds fewer than two conversations, so none can be held out. Add more.")

    names: set[str] = set()
    aside: list[Example] = []
    for name in sorted(conversations, key=_position)[:-1]:  # at least one is left to train on
        enough = len(aside) >= held_out if held_out >= 1 else _position(name) >= held_out
        if enough and aside:
            break
        names.add(name)
        aside += conversations[name]

    seen = {turns_key(example) for example in aside}
    return Split([e for e in examples if _conversation(e) not in names and turns_key(e) not in seen], aside)


def stable_order(examples: Iterable[Example]) -> list[Example]:
    """A shuffle that is the same in every run, so that the first N are a fair sample and a part of the first N+1."""
    return sorted(examples, key=lambda example: digest("order", example.prompt))


def turns_key(example: Example) -> tuple[str, ...]:
    """Equal for examples in which the same things were said, whatever their system prompts."""
    return _wording(message for message in example.prompt if message["role"] != "system")


def opening_id(messages: Iterable[Message]) -> str:
    """An id for a conversation that has none, from the first things the user says.

    Logs often repeat a growing conversation, one request a row, and such rows must share an id. A bare "Hello"
    says too little to tell calls apart, so turns are taken until they hold a few words.
    """
    words: list[str] = []
    for message in messages:
        if message["role"] == "user" and len(words) < _OPENING_WORDS:
            words += _words(message["content"])
    return digest(words)


def _conversation(example: Example) -> str:
    return example.conversation or opening_id(example.prompt)


def _position(conversation: str) -> float:
    return int(digest("split", conversation)[:12], 16) / 16**12


def _wording(messages: Iterable[Message]) -> tuple[str, ...]:
    return tuple(_said(message["role"], message["content"]) for message in messages)


@functools.lru_cache(maxsize=4096)  # each turn recurs in the prompts of later turns, which then share one string
def _said(role: str, text: str) -> str:
    return f"{role}: {' '.join(_words(text))}"


def _words(text: str) -> list[str]:
    return _END_MARK.sub(" ", text.casefold().replace("’", "'")).split()
