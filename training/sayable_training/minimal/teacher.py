"""Has the teacher write a sentence for a rule, and tells it what failed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sayable_training.data import Example, Message
from sayable_training.minimal.pairing import Pair, Result, first_pairs
from sayable_training.minimal.rule import Rule, Skip
from sayable_training.pairs.keeping import answer_fault
from sayable_training.pairs.teacher import Failure, Outcome, Task, teach
from sayable_training.responders import Answer, Responder, Sampling

TRIES = 4  # the first, and three retries
MAX_TOKENS = 48
QUESTIONS = (
    "My parcel still hasn't come. Where is it?",
    "Can my employer dismiss me without a reason?",
    "I forgot my password",
)
_TURNS_SHOWN = 3
_MOST_CONTEXT = 2000  # characters of the system prompt, and of each earlier turn
_TEMPERATURE = 0.3


def write_pairs(
    prompts: Sequence[Example],
    rules: Sequence[Rule],
    teacher: Responder,
    journal: Path,
    *,
    tries: int = TRIES,
    max_tokens: int = MAX_TOKENS,
    seed: int = 0,
) -> Outcome:
    """One attempt for each prompt and rule. They go to the teacher together, since large batches are quicker."""
    by_name = {rule.name: rule for rule in rules}
    results: dict[tuple[str | None, str], Result] = {}

    def rule_of(example: Example) -> Rule:
        return by_name[example.rule or ""]

    def fault(example: Example, answer: Answer) -> str | None:
        if unspeakable := answer_fault(example, answer):
            return unspeakable
        result = results[example.rule, answer.text] = first_pairs([answer.text], [rule_of(example)])[0][0]
        return str(result) if isinstance(result, Skip) else None

    def row(example: Example, text: str) -> Example:
        pair = results[example.rule, text]
        assert isinstance(pair, Pair)
        return replace(example, chosen=pair.chosen, rejected=pair.rejected)

    task = Task(
        "Sentences",
        lambda example: _request(rule_of(example), example, None),
        fault,
        row,
        lambda example, failure: _request(rule_of(example), example, failure),
    )
    attempts = [replace(example, rule=rule.name) for example in prompts for rule in rules]
    return teach(task, attempts, teacher, journal, Sampling(_TEMPERATURE, max_tokens, seed), tries)


def _request(rule: Rule, example: Example, failure: Failure | None) -> list[Message]:
    """Small models follow examples, and the last words of a prompt. A rule's prompts all open alike, which is cheap."""
    messages = [{"role": "system", "content": "Answer in one sentence of 12 to 25 words."}]
    for question, answer in zip(QUESTIONS, rule.examples, strict=False):
        messages += [
            {"role": "user", "content": f"{question}\n{rule.request}"},
            {"role": "assistant", "content": answer},
        ]
    *earlier, last = [turn for turn in example.prompt if turn["role"] != "system"][-_TURNS_SHOWN:]
    facts = [turn["content"] for turn in example.prompt if turn["role"] == "system"]
    context = [text[:_MOST_CONTEXT] for text in (*facts, *(f"({t['role']}: {t['content']})" for t in earlier))]
    cue = rule.request
    if failure:
        opening = rule.openings[(failure.tries - 1) % len(rule.openings)] if rule.openings else None
        hint = f'Write 12 to 25 words, and begin with "{opening}".' if opening else cue
        cue = f"Your last sentence failed: {failure.reason}. {hint}"
    return [*messages, {"role": "user", "content": "\n".join([*context, last["content"], cue])}]
