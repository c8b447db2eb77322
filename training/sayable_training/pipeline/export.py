"""Turns a stage's adapter into the one that is served."""

import json
from pathlib import Path

_CONFIG, _WEIGHTS = "adapter_config.json", "adapter_model.safetensors"


def export_adapter(source: Path, out: Path) -> None:
    """Training keeps float32. Engines compute in 16 bits, so the served copy needs only half the size."""
    from safetensors.torch import load_file, save

    weights = {name: tensor.bfloat16() for name, tensor in load_file(source / _WEIGHTS).items()}
    (out / _WEIGHTS).write_bytes(save(weights, metadata={"format": "pt"}))
    config = json.loads((source / _CONFIG).read_bytes())
    if isinstance(config["target_modules"], list):
        config["target_modules"].sort()  # PEFT writes them in set order, and equal runs should give equal files
    (out / _CONFIG).write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")
