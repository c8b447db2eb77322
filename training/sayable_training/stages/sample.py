"""Preference pairs with no listeners: replies of many styles are paired, and a rule or a model picks each winner."""

from pydantic import Field, NonNegativeFloat, PositiveInt

from sayable_training.adapter_folder import LABELS
from sayable_training.data import write_examples
from sayable_training.pairs.judging import RULE, check_judge, label_pairs, labeller
from sayable_training.pairs.sampling import MAX_TOKENS, TEMPERATURES, keep_spoken, sample_pairs
from sayable_training.pairs.teacher import find_teacher
from sayable_training.pipeline.stage import EXAMPLES, Job, ModelName, Notes, Stage
from sayable_training.progress import say


class Sample(Stage):
    pairs: PositiveInt | None = None  # when not set, one for each prompt
    models: list[ModelName] = Field(default=[])  # when empty, the recipe's own
    temperatures: list[NonNegativeFloat] = Field(default=list(TEMPERATURES), min_length=1)
    max_tokens: PositiveInt = MAX_TOKENS
    judge: str = RULE

    def check(self, job: Job) -> None:
        keep_spoken(job.examples)
        check_judge(self.judge)
        for model in self.models:
            find_teacher(model)

    def run(self, job: Job) -> Notes:
        spoken, summary = keep_spoken(job.examples)
        say(f"{job.name}: {summary}")
        # Replies are kept for the whole run, so that a change of judge or of the count samples none of them again.
        journal = job.folder.parent / "sampled.progress"
        pairs = sample_pairs(
            spoken,
            self.models or [job.recipe.model],
            journal,
            count=self.pairs,
            temperatures=self.temperatures,
            max_tokens=self.max_tokens,
            seed=job.recipe.seed,
        )
        labelled = label_pairs(pairs, self.judge, journal)
        remark = f"{len(labelled)} sampled pairs were labelled by {labeller(self.judge)}, and not by people."
        say(f"{job.name}: {remark}")
        (job.folder / LABELS).write_text(remark, encoding="utf-8")
        paired = {repr(example.prompt) for example in labelled}
        others = [example for example in spoken if example.rejected or repr(example.prompt) not in paired]
        write_examples(others + labelled, job.folder / EXAMPLES)
        return {"spoken prompts": len(spoken), "pairs": len(labelled), "ties": len(pairs) - len(labelled)}


STAGE = Sample
