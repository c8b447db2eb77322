"""Supervised fine-tuning on the replies that are fit to be spoken."""

from pydantic import PositiveFloat

from sayable.errors import SayableError
from sayable_training.data import BUNDLED, Example, deduplicate, load_examples, split
from sayable_training.data.selection import turns_key
from sayable_training.pipeline.lora_stage import LoraStage
from sayable_training.pipeline.replies import is_worth_imitating
from sayable_training.pipeline.stage import Job, Notes


class Sft(LoraStage):
    learning_rate: PositiveFloat = 1e-3
    add_bundled: bool = False  # the bundled replies also set the style, and keep JSON, obedience and recall
    only_speakable: bool = True

    def check(self, job: Job) -> None:
        if job.has_final_examples:
            self._check_replies(job)

    def run(self, job: Job) -> Notes:
        from trl import SFTConfig, SFTTrainer

        from sayable_training.pipeline.session import Session

        self._check_replies(job)
        sources = [job.examples, _bundled(job)] if self.add_bundled else [job.examples]
        usable = [[example for example in source if self._can_use(example.reference)] for source in sources]
        session = Session(self, job)
        examples = deduplicate(example for source in usable for example in session.select(source))
        rows = [Example(example.prompt, completion=example.reference).as_row() for example in examples]
        longest = session.longest(example.reference for example in examples)
        trainer = SFTTrainer(
            session.model,
            args=SFTConfig(**session.arguments(replies=1, reply_tokens=longest), max_length=None),
            train_dataset=session.dataset(rows),
            processing_class=session.tokenizer,
        )
        return session.train(trainer, {"loss": "loss"})

    def _check_replies(self, job: Job) -> None:
        if not self.add_bundled and not any(self._can_use(example.reference) for example in job.examples):
            raise SayableError(f"{job.name} found no reply that is fit to be spoken. Put an `answer` stage before it.")

    def _can_use(self, reply: str | None) -> bool:
        return is_worth_imitating(reply) if self.only_speakable else bool(reply)


def _bundled(job: Job) -> list[Example]:
    held_out = {turns_key(example) for example in job.held_out}
    return [example for example in split(load_examples(BUNDLED)).train if turns_key(example) not in held_out]


STAGE = Sft
