"""Preference pairs from replies that hold a list: the teacher's spoken rewrite is chosen, the original rejected."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.data import Example, Message, with_lists
from sayable_training.pairs.keeping import rewrite_fault
from sayable_training.pairs.teacher import TRIES, Dropped, Outcome, Task, teach
from sayable_training.responders import Responder, Sampling

MAX_TOKENS = 512

_INSTRUCTIONS = (
    "You rewrite text so that it can be spoken on a phone call. Use short, plain sentences, joined with words such "
    "as first, then, also and finally. Keep every point, name and number, and add nothing."
)
# Small models follow the words that they read last, so the task is said again after the text.
_REQUEST = (
    "Text:\n{}\n\nSay all of this as one paragraph, with no list or markdown. "
    'Name every item. Begin steps with "First", "Then" and "Finally".'
)
_DEMONSTRATIONS = (
    (
        "To return it, please follow these steps:\n\n1. **Pack** the item in its box.\n"
        '2. Navigate to the "Returns" section.\n3. Print the label.\n4. Post it within 30 days.\n\n'
        "If you require further assistance, don't hesitate to contact our dedicated support team.",
        "To return it, first pack the item in its box. Then go to the Returns section. Next, print the label. "
        "Finally, post it within 30 days. Our support team can help if you get stuck.",
    ),
    (
        "Here are some tips for houseplants:\n\n- Light: Most species require 6 hours daily.\n"
        "- Watering: Do not water until the soil is dry.\n- Repotting: Transfer to a larger container each spring.",
        "Here are some tips for houseplants. Most of them need 6 hours of light a day. Don't water them until the "
        "soil is dry. Also, move them to a larger container each spring.",
    ),
)


def rewrite(
    examples: Sequence[Example], teacher: Responder, journal: Path, *, max_tokens: int = MAX_TOKENS, tries: int = TRIES
) -> Outcome:
    """Make a pair of each example whose reply has a list. The teacher sees that reply, and nothing the caller said."""
    listed = to_rewrite(examples)
    task = Task("Rewrites", _request, rewrite_fault, _pair)
    # A reply with more words than the teacher has tokens could only come back cut off or gutted.
    fitting = [example for example in listed if _words(example) <= max_tokens]
    outcome = teach(task, fitting, teacher, journal, Sampling(temperature=0, max_tokens=max_tokens), tries)
    outcome.dropped += [Dropped(example, "", "too long") for example in listed if _words(example) > max_tokens]
    return outcome


def to_rewrite(examples: Sequence[Example]) -> list[Example]:
    """Those whose reply has a list. There must be some."""
    listed = with_lists(examples)
    if not listed:
        replies = sum(example.completion is not None for example in examples)
        raise SayableError(
            f"none of the {replies} replies in the data has a list, so there is nothing to rewrite."
            if replies
            else "the data has prompts but no replies to rewrite. Name a model to write them with --student, "
            "or use `sayable pairs answer`."
        )
    return listed


def _words(example: Example) -> int:
    return len((example.completion or "").split())


def _request(example: Example) -> list[Message]:
    messages = [{"role": "system", "content": _INSTRUCTIONS}]
    for written, spoken in _DEMONSTRATIONS:
        messages += [{"role": "user", "content": _REQUEST.format(written)}, {"role": "assistant", "content": spoken}]
    return [*messages, {"role": "user", "content": _REQUEST.format(example.completion)}]


def _pair(example: Example, spoken: str) -> Example:
    return replace(example, completion=None, chosen=spoken, rejected=example.completion)
