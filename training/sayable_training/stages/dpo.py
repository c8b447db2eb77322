"""Direct preference optimisation on pairs of a chosen and a rejected reply."""

from pydantic import NonNegativeFloat, PositiveFloat

from sayable.errors import SayableError
from sayable_training.data import Example
from sayable_training.pipeline.lora_stage import LoraStage
from sayable_training.pipeline.stage import Job, Notes


class Dpo(LoraStage):
    learning_rate: PositiveFloat = 2e-4
    beta: PositiveFloat = 0.1
    sft_weight: NonNegativeFloat = 0.0  # DPO alone can make both sides less likely; this holds the chosen one up

    def run(self, job: Job) -> Notes:
        from trl import DPOConfig, DPOTrainer

        from sayable_training.pipeline.session import Session

        pairs = [example for example in job.examples if example.chosen and example.rejected]
        if not pairs:
            raise SayableError(f"{job.name} needs rows with chosen and rejected. Put a `rewrite` stage before it.")
        session = Session(self, job)
        pairs = session.select(pairs)
        rows = [Example(pair.prompt, chosen=pair.chosen, rejected=pair.rejected).as_row() for pair in pairs]
        longest = session.longest(reply for pair in pairs for reply in (pair.chosen, pair.rejected))
        config = DPOConfig(
            **session.arguments(replies=2, reply_tokens=longest),
            beta=self.beta,
            loss_type=["sigmoid", "sft"],
            loss_weights=[1.0, self.sft_weight],
            max_length=None,
            # TRL keeps these in a temporary file, which other processes can't find.
            precompute_ref_log_probs=self.epochs > 1 and session.processes == 1,
        )
        trainer = DPOTrainer(
            session.model, args=config, train_dataset=session.dataset(rows), processing_class=session.tokenizer
        )
        return session.train(trainer, {"loss": "loss", "accuracy": "rewards/accuracies", "margin": "rewards/margins"})


STAGE = Dpo
