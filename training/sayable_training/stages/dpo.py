"""Direct preference optimisation on pairs of a chosen and a rejected reply."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sayable.errors import SayableError
from sayable_training.data import Example, Split, split
from sayable_training.pipeline.lora_stage import LoraStage
from sayable_training.pipeline.stage import Job, Notes

CHECKED_SHARE, MOST_CHECKED = 0.1, 96  # of the pairs, for early stopping
# Accuracy decides when to stop. The loss falls for ever, long after replies have turned into "carefully carefully".
ACCURACY = "rewards/accuracies"


class Dpo(LoraStage):
    learning_rate: PositiveFloat = 2e-4
    beta: PositiveFloat = 0.1
    sft_weight: NonNegativeFloat = 0.0  # DPO alone can make both sides less likely; this holds the chosen one up
    dropout: float = Field(default=0.0, ge=0, lt=1)
    patience: PositiveInt | None = None  # when set, stop after this many checks in a row with no gain
    check_steps: PositiveInt = 10

    def check(self, job: Job) -> None:
        if job.has_final_examples:
            self.set_aside(_pairs(job))

    def set_aside(self, pairs: list[Example]) -> Split:
        """The pairs to train on, and those that decide when to stop. The report's held-out ones never do."""
        return split(pairs, min(MOST_CHECKED, max(1, CHECKED_SHARE * len(pairs))) if self.patience else 0)

    def mix(self, pairs: list[Example]) -> list[Example]:
        return pairs

    def run(self, job: Job) -> Notes:
        from transformers import EarlyStoppingCallback
        from trl import DPOConfig, DPOTrainer

        from sayable_training.pipeline.session import Session

        pairs, checked = self.set_aside(_pairs(job))
        session = Session(self, job)
        pairs, checked = session.select(self.mix(pairs)), session.select(checked)
        if self.dropout:
            session.add_dropout(self.dropout)
        longest = session.longest(reply for pair in pairs for reply in (pair.chosen, pair.rejected))
        arguments = session.arguments(replies=2, reply_tokens=longest)
        config = DPOConfig(
            **arguments | (session.early_stopping(self.check_steps, ACCURACY) if checked else {}),
            disable_dropout=not self.dropout,
            beta=self.beta,
            loss_type=["sigmoid", "sft"],
            loss_weights=[1.0, self.sft_weight],
            max_length=None,
            # TRL keeps these in a temporary file, which other processes can't find.
            precompute_ref_log_probs=self.epochs > 1 and session.processes == 1,
        )
        trainer = DPOTrainer(
            session.model,
            args=config,
            train_dataset=session.dataset(_rows(pairs)),
            eval_dataset=session.dataset(_rows(checked)) if checked else None,
            processing_class=session.tokenizer,
            callbacks=[EarlyStoppingCallback(self.patience)] if checked and self.patience else None,
        )
        return session.train(trainer, {"loss": "loss", "accuracy": ACCURACY, "margin": "rewards/margins"})


def _pairs(job: Job) -> list[Example]:
    if pairs := [example for example in job.examples if example.chosen and example.rejected]:
        return pairs
    raise SayableError(f"{job.name} needs rows with chosen and rejected. Put a `rewrite` stage before it.")


def _rows(pairs: list[Example]) -> list[dict[str, object]]:
    return [Example(pair.prompt, chosen=pair.chosen, rejected=pair.rejected).as_row() for pair in pairs]


STAGE = Dpo
