"""The model that writes what an adapter should learn, and the loop that checks its work."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from sayable.errors import SayableError
from sayable_training.data import Example, Message
from sayable_training.memo import Memo
from sayable_training.progress import Progress
from sayable_training.responders import Answer, LocalBase, Responder, Sampling, ask

DEFAULT_TEACHER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
KEY_VARIABLE = "SAYABLE_TEACHER_API_KEY"
TRIES = 2
_RETRY_TEMPERATURE = 0.7
_QUICK_TO_CHECK = 100
_HOST_AND_PORT = re.compile(r"[\w.-]+:\d+(/|#|$)")


def open_teacher(teacher: str = DEFAULT_TEACHER) -> Responder:
    """A model's ID or folder, or a server as `URL` or `URL#MODEL`. A server has to answer now; nothing loads yet."""
    if _HOST_AND_PORT.match(teacher):
        raise SayableError(f"{teacher} looks like a server. Start its URL with http:// or https://.")
    if "://" not in teacher:
        return LocalBase(teacher)
    from sayable_training.remote import RemoteModel  # OpenAI's client is slow to import

    url, _, name = teacher.partition("#")
    model = RemoteModel(url, name or None, KEY_VARIABLE)
    model.check()
    return model


def find_teacher(teacher: str) -> Responder:
    """For a model that is sure to be asked: a wrong name fails now, and not after the others' hours of work."""
    model = open_teacher(teacher)
    _ = model.identity  # looks a local one up, without loading it
    return model


class Failure(NamedTuple):
    reason: str  # of the last try
    tries: int


@dataclass(frozen=True)
class Task:
    """One way of making a training row from an example."""

    label: str
    request: Callable[[Example], list[Message]]
    fault: Callable[[Example, Answer], str | None]  # why the teacher's reply can't be used
    row: Callable[[Example, str], Example]
    retry: Callable[[Example, Failure], list[Message]] | None = None  # if not given, the same request again


class Dropped(NamedTuple):
    example: Example
    text: str  # the teacher's last try
    reason: str


@dataclass
class Outcome:
    kept: list[Example] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    tries: list[int] = field(default_factory=list)  # how many each of `kept` took

    @property
    def first_try(self) -> int:
        return self.tries.count(1)

    @property
    def reasons(self) -> Counter[str]:
        return Counter(dropped.reason for dropped in self.dropped)

    def summary(self) -> str:
        kept, total = len(self.kept), len(self.kept) + len(self.dropped)
        lines = [f"Kept {kept} of {total} ({kept / max(total, 1):.0%}), {self.first_try} at the first try."]
        return "\n".join(lines + [f"{count:6} dropped: {reason}" for reason, count in self.reasons.most_common()])


def teach(
    task: Task, examples: Sequence[Example], teacher: Responder, journal: Path, sampling: Sampling, tries: int
) -> Outcome:
    """Replies go to `journal` as they arrive, so the same call resumes an interrupted one."""
    memo, outcome = Memo(journal), Outcome()
    texts: dict[int, str] = {}
    faults: dict[int, str] = {}
    taken: Counter[int] = Counter()

    def request(index: int) -> list[Message]:
        if task.retry and index in faults:
            return task.retry(examples[index], Failure(faults[index], taken[index]))
        return task.request(examples[index])

    waiting = list(range(len(examples)))
    for attempt in range(tries):
        label = f"{task.label}, try {attempt + 1}" if attempt else task.label
        answers = ask(teacher, [request(index) for index in waiting], sampling, memo, label)
        taken.update(waiting)
        faults = {}
        with Progress("Checking" if len(waiting) > _QUICK_TO_CHECK else None, len(waiting)) as progress:
            for index, answer in zip(waiting, answers, strict=True):
                texts[index] = answer.text
                if fault := task.fault(examples[index], answer):
                    faults[index] = fault
                progress.advance()
        waiting = list(faults)
        sampling = replace(sampling, temperature=max(sampling.temperature, _RETRY_TEMPERATURE), seed=sampling.seed + 1)
    for index, example in enumerate(examples):
        if index in faults:
            outcome.dropped.append(Dropped(example, texts[index], faults[index]))
        else:
            outcome.kept.append(task.row(example, texts[index]))
            outcome.tries.append(taken[index])
    return outcome
