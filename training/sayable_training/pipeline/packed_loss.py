"""Makes TRL's trainers compute only what their losses need, on a CPU.

SFT, DPO and GRPO all get their log-probabilities from one call, `model(..., labels=..., fused_lm_head=True)`. TRL has a
GPU kernel for it. On a CPU, this answers it from a packed batch, with logits only where there is a label.
"""

from typing import Any

import torch
from trl.trainer.utils import FusedCausalLMOutput

from sayable_training.models import Model
from sayable_training.packing import can_pack, pack

NO_LABEL = -100


def packs_loss(model: Model) -> bool:
    return model.device.type == "cpu" and can_pack(model)


def use_packed_loss(model: Model, temperature: float = 1.0) -> None:
    """Call this after the trainer is made, since that is when TRL adds its own `forward`."""
    causal_model = model.get_base_model()
    plain_forward = causal_model.forward

    def forward(*, fused_lm_head: bool = False, **inputs: Any) -> Any:
        if not fused_lm_head:
            return plain_forward(**inputs)
        is_real, labels = inputs["attention_mask"].bool(), inputs["labels"][:, 1:]
        is_scored = labels != NO_LABEL
        rows = [tokens[real].tolist() for tokens, real in zip(inputs["input_ids"], is_real, strict=True)]
        packing = pack(rows, labels.device)
        positions = (is_real.cumsum(1) - 1).clamp(min=0)[:, :-1]
        scored = packing.rows.gather(1, positions)[is_scored]
        logits = plain_forward(**packing.inputs(), logits_to_keep=scored, use_cache=False).logits.squeeze(0)
        figures: dict[str, Any] = {
            name: values.new_zeros(is_scored.shape).masked_scatter(is_scored, values)
            for name, values in _token_figures(logits.float().div_(temperature), labels[is_scored]).items()
        }
        return FusedCausalLMOutput(**figures, label_mask=is_scored)

    causal_model.forward = forward


def _token_figures(logits: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
    """What the trainers read for each token. They only log the figures other than `log_probs`."""
    everything = logits.log_softmax(-1)
    log_probs = everything.gather(1, labels[:, None])[:, 0]
    with torch.no_grad():
        return {
            "log_probs": log_probs,
            "entropy": -everything.exp().mul_(everything).sum(-1),
            "mean_logits": logits.mean(-1),
            "is_top1": log_probs == everything.amax(-1),
        }
