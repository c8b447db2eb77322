"""Preference pairs with no teacher: a good reply in the data is chosen over the model's own, where that one is bad."""

from dataclasses import replace

from pydantic import PositiveInt

from sayable_training.data import stable_order, write_examples
from sayable_training.pipeline.replies import is_worth_imitating, own_replies
from sayable_training.pipeline.stage import EXAMPLES, Job, Notes, Stage


class Contrast(Stage):
    max_examples: PositiveInt | None = None
    max_tokens: PositiveInt = 128

    def run(self, job: Job) -> Notes:
        unpaired = [e for e in job.examples if is_worth_imitating(e.reference) and not e.rejected]
        asked = stable_order(unpaired)[: self.max_examples]
        bad = {
            repr(own.prompt): own.completion
            for own in own_replies(asked, job, self.max_tokens)
            if own.completion and not is_worth_imitating(own.completion)
        }
        examples = [
            replace(e, chosen=e.reference, rejected=bad[repr(e.prompt)])
            if repr(e.prompt) in bad and not e.rejected and is_worth_imitating(e.reference)
            else e
            for e in job.examples
        ]
        write_examples(examples, job.folder / EXAMPLES)
        return {"asked": len(asked), "kept": len(bad)}


STAGE = Contrast
