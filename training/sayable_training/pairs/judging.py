"""Labels for sampled pairs where no listener gives them: by rule, or by a model. Each label names its judge."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.data import Example, Message
from sayable_training.memo import Memo
from sayable_training.pairs.sampling import REFERENCE, Pair
from sayable_training.pairs.teacher import find_teacher, open_teacher
from sayable_training.responders import Sampling, ask
from sayable_training.rewards import Attempt, speech_reward

RULE = "rule"
NEGLIGIBLE_GAP = 0.1  # in the speech reward

_INSTRUCTIONS = (
    "A caller will hear one of two replies, once, with no screen. The better one answers the caller, is true, and is "
    "easy to follow by ear: short, in plain words, with no lists or symbols. Answer with its letter alone: A or B."
)
_VERDICT_SAMPLING = Sampling(temperature=0, max_tokens=16)


def check_judge(judge: str) -> None:
    if judge != RULE:
        find_teacher(judge)


def labeller(judge: str) -> str:
    """Completes the words "labelled by". A server's address is left out, since cards get published."""
    if judge == RULE:
        return "rule (the speech reward)"
    name = judge.partition("#")[2] if "://" in judge else judge
    return f"a model ({name})" if name else "a model"


def label_pairs(pairs: Sequence[Pair], judge: str, journal: Path) -> list[Example]:
    """Training pairs, without the ties. `judge` is `rule`, or a model as `open_teacher` takes it."""
    leads = _by_rule(pairs) if judge == RULE else _by_model(pairs, judge, journal)
    labelled = []
    for pair, lead in zip(pairs, leads, strict=True):
        if lead:
            chosen, rejected = (pair.a.text, pair.b.text) if lead > 0 else (pair.b.text, pair.a.text)
            # A model only names a winner, so it gives no margin.
            margin = round(min(abs(lead), 1.0), 3) if judge == RULE else 0.0
            labelled.append(
                replace(pair.example, chosen=chosen, rejected=rejected, margin=margin, labelled_by=labeller(judge))
            )
    if not labelled:
        raise SayableError(f"all {len(pairs)} pairs were ties for {labeller(judge)}. Sample more, or change the judge.")
    return labelled


def _by_rule(pairs: Sequence[Pair]) -> list[float]:
    """How far each `a` leads its `b`."""
    attempts = []
    for pair in pairs:
        # The reference would always win on likeness to itself, so its pairs are measured against the question.
        reference = None if REFERENCE in (pair.a.config, pair.b.config) else pair.example.reference
        attempts += [Attempt(side.text, pair.example.prompt, reference) for side in (pair.a, pair.b)]
    rewards = speech_reward(attempts)
    return [a - b if abs(a - b) >= NEGLIGIBLE_GAP else 0.0 for a, b in zip(rewards[::2], rewards[1::2], strict=True)]


def _by_model(pairs: Sequence[Pair], judge: str, journal: Path) -> list[float]:
    """Models favour a position, so each pair is asked in both orders, and counts only if the same reply wins twice."""
    requests = [_request(p.example, x.text, y.text) for p in pairs for x, y in ((p.a, p.b), (p.b, p.a))]
    answers = ask(open_teacher(judge), requests, _VERDICT_SAMPLING, Memo(journal), "Judging")
    letters = [_letter(answer.text) for answer in answers]
    leads = {("A", "B"): 1.0, ("B", "A"): -1.0}
    return [leads.get(both, 0.0) for both in zip(letters[::2], letters[1::2], strict=True)]


def _letter(verdict: str) -> str:
    """The one reply that a verdict names. An `A` that opens a sentence such as "A caller..." names none."""
    named = set(re.findall(r"\bB\b|\bA\b(?! (?!is\b|wins\b)[a-z])", verdict))
    return named.pop() if len(named) == 1 else ""


def _request(example: Example, first: str, second: str) -> list[Message]:
    call = "\n".join(f"{message['role']}: {message['content']}" for message in example.prompt)
    question = (
        f"The call so far:\n{call}\n\nReply A:\n{first}\n\nReply B:\n{second}\n\nWhich is better to hear, A or B?"
    )
    return [{"role": "system", "content": _INSTRUCTIONS}, {"role": "user", "content": question}]
