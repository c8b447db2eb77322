"""Writes LoRA adapters with random weights, as PEFT saves them."""

import json

import numpy as np
from safetensors.numpy import save_file

from tests.support.servers import SMALL_MODEL

SMALL_SHAPES = {"self_attn.q_proj": (576, 576), "self_attn.v_proj": (192, 576), "mlp.down_proj": (576, 1536)}


def write_lora(
    folder, *, seed=0, scale=0.05, rank=8, layers=30, shapes=SMALL_SHAPES, prefix="model.layers", edit=None, **config
):
    """The defaults fit the 135M model and change what it says. `edit` may change the tensors before they are saved."""
    random = np.random.default_rng(seed)
    tensors = {}
    for layer in range(layers):
        for module, (outputs, inputs) in shapes.items():
            path = f"base_model.model.{prefix}.{layer}.{module}"
            tensors[f"{path}.lora_A.weight"] = random.normal(0, 0.05, (rank, inputs)).astype(np.float32)
            tensors[f"{path}.lora_B.weight"] = random.normal(0, scale, (outputs, rank)).astype(np.float32)
    if edit:
        edit(tensors)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "adapter_model.safetensors")
    defaults = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": SMALL_MODEL,
        "r": rank,
        "lora_alpha": 2 * rank,
        "target_modules": [module.rpartition(".")[2] for module in shapes],
    }
    (folder / "adapter_config.json").write_text(json.dumps(defaults | config))
    return folder
