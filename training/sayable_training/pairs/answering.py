"""Replies written straight from prompts: a teacher's, for a warm start, or a student's, to find its lists."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sayable_training.data import Example, with_system_prompt
from sayable_training.memo import Memo
from sayable_training.pairs.keeping import answer_fault
from sayable_training.pairs.teacher import TRIES, Outcome, Task, teach
from sayable_training.responders import Responder, Sampling, ask

MAX_TOKENS = 160
GUIDANCE = (
    "You are speaking on a phone call. Answer directly, in two to four short sentences of everyday words. "
    "Use no lists, numbering or markdown. Join steps with words such as first, then and finally."
)
_TEMPERATURE = 0.3


def answer(
    examples: Sequence[Example],
    teacher: Responder,
    journal: Path,
    *,
    guidance: str = GUIDANCE,
    max_tokens: int = MAX_TOKENS,
    tries: int = TRIES,
    seed: int = 0,
) -> Outcome:
    """Give each prompt a spoken `completion`. Only the teacher sees `guidance`, so an adapter learns not to need it."""
    task = Task(
        "Answers",
        lambda example: with_system_prompt(example.prompt, guidance) if guidance else example.prompt,
        answer_fault,
        lambda example, text: replace(example, completion=text, chosen=None, rejected=None),
    )
    once_each = list({repr(example.prompt): example for example in examples}.values())
    return teach(task, once_each, teacher, journal, Sampling(_TEMPERATURE, max_tokens, seed), tries)


def fill_replies(
    examples: Sequence[Example], student: Responder, journal: Path, sampling: Sampling | None = None
) -> list[Example]:
    """The examples, each with the student's own reply as its `completion`. One that was cut off loses its last line."""
    prompts = [example.prompt for example in examples]
    answers = ask(student, prompts, sampling or Sampling(), Memo(journal), "The student's replies")
    texts = [text.rpartition("\n")[0].strip() if cut_off else text for text, cut_off in answers]
    return [
        replace(e, completion=text or None, chosen=None, rejected=None) for e, text in zip(examples, texts, strict=True)
    ]
