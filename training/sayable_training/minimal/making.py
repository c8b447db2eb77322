"""From rows to minimal pairs, with an account of every row that gave none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sayable.grammar import load_parser
from sayable_training.data import Example, stable_order
from sayable_training.minimal.pairing import Pair, first_pairs, may_be_english
from sayable_training.minimal.rule import Rule
from sayable_training.minimal.tally import Tally
from sayable_training.minimal.teacher import MAX_TOKENS, TRIES, write_pairs
from sayable_training.pairs.teacher import Dropped
from sayable_training.progress import Progress
from sayable_training.responders import Responder

MOST_CHARACTERS = 2500  # of a completion, or of the last thing that the user says
_ROWS_AT_ONCE = 128


@dataclass
class Made:
    pairs: list[Example] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


def make(
    examples: Sequence[Example],
    rules: Sequence[Rule],
    teacher: Responder,
    journal: Path,
    *,
    limit: int | None = None,
    tries: int = TRIES,
    max_tokens: int = MAX_TOKENS,
    seed: int = 0,
) -> Made:
    """At most one pair for each row and rule. The teacher gets up to `limit` of the rows that have no reply."""
    load_parser()  # before the teacher spends minutes
    made = Made()
    usable = []
    for example in examples:
        if fault := _row_fault(example):
            made.tally.rows[fault] += 1
            made.dropped.append(Dropped(example, "", fault))
        else:
            usable.append(replace(example, completion=example.reference, chosen=None, rejected=None, margin=0))
    _from_completions([example for example in usable if example.completion], rules, made)

    prompts = [example for example in usable if not example.completion]
    if asked := prompts if limit is None else stable_order(prompts)[:limit]:
        outcome = write_pairs(asked, rules, teacher, journal, tries=tries, max_tokens=max_tokens, seed=seed)
        made.pairs += outcome.kept
        made.dropped += outcome.dropped
        made.tally.add_attempts(outcome)
    made.tally.rows += Counter({"not sent to the teacher": len(prompts) - len(asked)})
    made.pairs = [replace(pair, completion=None, labelled_by="rule") for pair in made.pairs]
    return made


def _row_fault(example: Example) -> str | None:
    text = example.reference or example.question
    if max(len(text), len(example.question)) > MOST_CHARACTERS:
        return "very long"
    if not any(map(str.isalnum, text)):
        return "empty"
    return None if may_be_english(text) else "not English"


def _from_completions(examples: Sequence[Example], rules: Sequence[Rule], made: Made) -> None:
    with Progress("Completions" if examples else None, len(examples)) as progress:
        for start in range(0, len(examples), _ROWS_AT_ONCE):
            batch = examples[start : start + _ROWS_AT_ONCE]
            for example, results in zip(batch, first_pairs([e.completion or "" for e in batch], rules), strict=True):
                for rule, result in zip(rules, results, strict=True):
                    made.tally.add_completion(rule.name, result)
                    row = replace(example, rule=rule.name)
                    if isinstance(result, Pair):
                        made.pairs.append(replace(row, chosen=result.chosen, rejected=result.rejected))
                    else:
                        made.dropped.append(Dropped(row, "", str(result)))
            progress.advance(len(batch))
