"""The teacher answers the prompts that have no reply worth imitating, as a warm start for `sft`."""

from dataclasses import replace

from pydantic import PositiveInt

from sayable_training.data import Example, stable_order, write_examples
from sayable_training.pairs import answer, open_teacher
from sayable_training.pipeline.replies import is_worth_imitating, teacher_journal
from sayable_training.pipeline.stage import EXAMPLES, Job, Notes, Stage
from sayable_training.progress import say

# So few gaps are not worth a teacher's download.
NEGLIGIBLE_SHARE = 0.1


class Answer(Stage):
    max_examples: PositiveInt | None = None
    max_tokens: PositiveInt = 112
    tries: PositiveInt = 1

    def run(self, job: Job) -> Notes:
        lacking = [example for example in job.examples if not is_worth_imitating(example.reference)]
        if len(lacking) < NEGLIGIBLE_SHARE * len(job.examples):
            say(f"{job.name}: the data's own replies will do, so no teacher is needed")
            return {"asked": 0}
        asked = stable_order(lacking)[: self.max_examples]
        teacher, journal = open_teacher(job.recipe.teacher), teacher_journal(job)
        outcome = answer(asked, teacher, journal, max_tokens=self.max_tokens, tries=self.tries, seed=job.recipe.seed)
        say(outcome.summary())
        answers = {repr(example.prompt): example.completion for example in outcome.kept}
        examples = [_answered(example, answers.get(repr(example.prompt))) for example in job.examples]
        write_examples(examples, job.folder / EXAMPLES)
        return {"asked": len(asked), "kept": len(outcome.kept)}


def _answered(example: Example, answer: str | None) -> Example:
    """The data's own reply stays as `completion`, since rewards measure meaning against it."""
    if answer is None:
        return example
    return replace(example, chosen=answer) if example.reference else replace(example, completion=answer)


STAGE = Answer
