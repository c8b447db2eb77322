"""Preference pairs: the teacher rewrites replies that hold a list, and its rewrite is the chosen side."""

from pydantic import PositiveInt

from sayable.errors import SayableError
from sayable_training.data import Example, stable_order, with_lists, write_examples
from sayable_training.pairs import open_teacher, rewrite
from sayable_training.pipeline.replies import own_replies, teacher_journal
from sayable_training.pipeline.stage import EXAMPLES, Job, Notes, Stage
from sayable_training.progress import say


class Rewrite(Stage):
    max_examples: PositiveInt | None = None
    max_tokens: PositiveInt = 256
    tries: PositiveInt = 1
    only_pairs: bool = False  # drop the other examples

    def run(self, job: Job) -> Notes:
        given = [example for example in job.examples if example.chosen and example.rejected]
        listed = stable_order(with_lists(job.examples))[: self.max_examples]
        if not listed and not given:
            say(f"{job.name}: the data holds no list, so the model's own replies are searched for some")
            listed = with_lists(own_replies(stable_order(job.examples)[: self.max_examples], job, self.max_tokens))
        made = self._rewritten(listed, job) if listed else []
        if not made and not given:
            raise SayableError(f"{job.name} made no pair. Bring replies that hold lists, or name a stronger teacher.")
        paired = {repr(example.prompt) for example in given + made}
        others = [] if self.only_pairs else [example for example in job.examples if repr(example.prompt) not in paired]
        write_examples(given + made + others, job.folder / EXAMPLES)
        return {"asked": len(listed), "kept": len(made)}

    def _rewritten(self, listed: list[Example], job: Job) -> list[Example]:
        teacher, journal = open_teacher(job.recipe.teacher), teacher_journal(job)
        outcome = rewrite(listed, teacher, journal, max_tokens=2 * self.max_tokens, tries=self.tries)
        say(outcome.summary())
        return outcome.kept


STAGE = Rewrite
