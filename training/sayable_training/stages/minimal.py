"""Minimal pairs from the data's replies, and from the teacher where a prompt has none."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field, NonNegativeInt, PositiveInt

from sayable.errors import SayableError
from sayable.grammar import is_parser_installed, load_parser
from sayable_training.adapter_folder import LABELS
from sayable_training.data import Example, load_examples, write_examples
from sayable_training.minimal.making import make
from sayable_training.minimal.rules import RULES, find_rules
from sayable_training.minimal.teacher import MAX_TOKENS, TRIES
from sayable_training.pairs import open_teacher
from sayable_training.pipeline.replies import teacher_journal
from sayable_training.pipeline.stage import EXAMPLES, Job, Names, Notes, Stage
from sayable_training.progress import say
from sayable_training.responders import Responder

HELD_OUT = "held_out.jsonl"


class Minimal(Stage):
    rules: Names = Field(default=list(RULES))
    max_examples: NonNegativeInt | None = None  # prompts for the teacher
    max_tokens: PositiveInt = MAX_TOKENS
    tries: PositiveInt = TRIES

    def check(self, job: Job) -> None:
        find_rules(self.rules)
        if not is_parser_installed():
            load_parser()  # for its message

    def run(self, job: Job) -> Notes:
        teacher = open_teacher(job.recipe.teacher)
        pairs = self._pairs(job.examples, job, teacher)
        if not pairs:
            raise SayableError(f"{job.name} made no pair. The reasons are above.")
        # Agents repeat stock sentences from call to call, and one that was trained on is no test.
        seen = {pair.chosen for pair in pairs}
        held_out = [pair for pair in self._pairs(job.held_out, job, teacher) if pair.chosen not in seen]
        write_examples(pairs, job.folder / EXAMPLES)
        if held_out:
            write_examples(held_out, job.folder / HELD_OUT)
        remark = f"{len(pairs)} minimal pairs were labelled by rule ({', '.join(self.rules)}), and not by people."
        (job.folder / LABELS).write_text(remark, encoding="utf-8")
        return {"pairs": len(pairs), "held-out pairs": len(held_out)}

    def _pairs(self, examples: Sequence[Example], job: Job, teacher: Responder) -> list[Example]:
        rules = find_rules(self.rules)
        ready = [e for e in examples if e.rule in [rule.name for rule in rules]]  # from `sayable pairs minimal`
        others = [example for example in examples if not example.rule]
        limit = self.max_examples and math.ceil(self.max_examples * len(examples) / len(job.examples))
        settings = {"tries": self.tries, "max_tokens": self.max_tokens, "seed": job.recipe.seed}
        made = make(others, rules, teacher, teacher_journal(job), limit=limit, **settings)
        if examples is job.examples and others:
            say(made.tally.summary())
        return ready + made.pairs

    def hand_over(self, job: Job) -> Job:
        path = job.folder / HELD_OUT
        return replace(super().hand_over(job), held_out=load_examples(path) if path.exists() else [])


STAGE = Minimal
