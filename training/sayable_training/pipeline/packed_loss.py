"""Makes TRL's trainers compute only what their losses need.

SFT, DPO and GRPO all get their log-probabilities from one call, `model(..., labels=..., fused_lm_head=True)`. This
answers that call from a packed batch, and projects onto the vocabulary only where there is a label.
"""

from typing import Any

import torch
from trl.trainer.utils import FusedCausalLMOutput

from sayable_training.models import Model
from sayable_training.packing import can_pack, pack

NO_LABEL = -100


def use_packed_loss(model: Model) -> None:
    """Call this after the trainer is made, since that is when TRL adds its own `forward`."""
    causal_model = model.get_base_model()
    if not can_pack(causal_model):
        return
    padded_forward = causal_model.forward

    def forward(*, fused_lm_head: bool = False, **inputs: Any) -> Any:
        if not fused_lm_head:
            return padded_forward(**inputs)
        is_real, labels = inputs["attention_mask"].bool(), inputs["labels"][:, 1:]
        is_scored = labels != NO_LABEL
        positions = (is_real.cumsum(1) - 1)[:, :-1]
        rows = [tokens[real].tolist() for tokens, real in zip(inputs["input_ids"], is_real, strict=True)]
        packing = pack(rows, labels.device)
        scored = packing.rows.gather(1, positions.clamp(min=0))[is_scored]

        def keep_scored(module: Any, arguments: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state[:, scored]

        with causal_model.base_model.register_forward_hook(keep_scored):
            output = padded_forward(**packing.inputs(), shift_labels=labels[is_scored][None], fused_lm_head=True)
        return FusedCausalLMOutput(**{name: _padded(values, is_scored) for name, values in output.items()})

    causal_model.forward = forward


def _padded(values: torch.Tensor, is_scored: torch.Tensor) -> torch.Tensor:
    return values.new_zeros(is_scored.shape).masked_scatter(is_scored, values) if values.dim() else values
