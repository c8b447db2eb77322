"""Adapters of random numbers, for a stand-in engine that never reads them."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from loadtest.paced_engine import MODEL
from loadtest.processes import Running

RANK, WIDTH = 16, 8192  # so that a layer takes about a megabyte


def write_noise(folder: Path, megabytes: int = 1) -> Path:
    draw = np.random.default_rng()
    tensors = {
        f"base_model.model.model.layers.{layer}.self_attn.q_proj.lora_{side}.weight": draw.random(shape, np.float32)
        for layer in range(megabytes)
        for side, shape in (("A", (RANK, WIDTH)), ("B", (WIDTH, RANK)))
    }
    save_file(tensors, folder / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": RANK, "lora_alpha": RANK, "target_modules": ["q_proj"]}
    (folder / "adapter_config.json").write_text(json.dumps(config | {"base_model_name_or_path": MODEL}))
    return folder


def push_noise(server: Running, name: str, folder: Path) -> None:
    server.push(name, write_noise(folder), "--force")
