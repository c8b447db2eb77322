"""Turns what the stages left into the folder that is served."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from sayable_training.adapter_folder import CONFIG, LABELS, STAGES, WEIGHTS, read_config, read_labels
from sayable_training.pipeline.stage import KEPT


def export_adapter(source: Path, base: str, out: Path) -> None:
    """Training keeps float32. Engines compute in 16 bits, so the served copy needs only half the size."""
    from safetensors.torch import load_file, save

    weights = {name: tensor.bfloat16() for name, tensor in load_file(source / WEIGHTS).items()}
    (out / WEIGHTS).write_bytes(save(weights, metadata={"format": "pt"}))
    config = read_config(source) | {"base_model_name_or_path": base}  # one that was trained on names its first base
    if isinstance(config["target_modules"], list):
        config["target_modules"].sort()  # PEFT writes them in set order, and equal runs should give equal files
    (out / CONFIG).write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")


def export_stages(folders: Mapping[str, Path], first_adapter: Path | None, out: Path) -> None:
    """What the stages keep, and who labelled their preferences. That stays true of an adapter that is trained on."""
    for name, folder in folders.items():
        if (folder / KEPT).exists():
            shutil.copytree(folder / KEPT, out / STAGES / name)
    if labels := [line for folder in filter(None, [first_adapter, *folders.values()]) for line in read_labels(folder)]:
        (out / LABELS).write_text("\n".join(labels) + "\n", encoding="utf-8")
