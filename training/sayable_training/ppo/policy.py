"""One model in three roles: the policy, its critic through a value head, and the base when its adapter is off."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sayable_training.decoding import Tokens
from sayable_training.models import Model, mixed_precision
from sayable_training.passes import head_input, lay_out, new_head


class Policy(torch.nn.Module):
    def __init__(self, model: Model, temperature: float) -> None:
        super().__init__()
        self.model, self.value_head, self._temperature = model, new_head(model), temperature
        self.eval()  # dropout would change probabilities between sampling and learning

    def forward(self, rows: Sequence[Tokens], reply_lengths: Sequence[int]) -> tuple[Tensor, Tensor]:
        """For each token of the replies that end these rows: its log-probability, and the value just before it."""
        inputs, places = lay_out(self.model, [row[:-1] for row in rows], reply_lengths)
        kept = []

        def keep_replies(module: Any, arguments: Any, output: Any) -> None:
            """The prompts need no logits. A hook leaves each family of models to compute those in its own way."""
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[None, places]
            kept.append(output.last_hidden_state[0])

        causal_model = self.model.get_base_model()
        with causal_model.base_model.register_forward_hook(keep_replies), mixed_precision(self.model):
            logits = causal_model(**inputs).logits[0]
        tokens = [token for row, length in zip(rows, reply_lengths, strict=True) for token in row[-length:]]
        log_probs = -torch.nn.functional.cross_entropy(
            logits.float() / self._temperature, torch.tensor(tokens, device=logits.device), reduction="none"
        )
        return log_probs, self.value_head(head_input(kept[0]))[:, 0]
