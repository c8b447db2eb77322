"""An adapter's folder. Nothing here imports torch, so a broken one is reported at once."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from sayable.errors import SayableError

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
RECIPE = "recipe.yaml"
LABELS = "labels.txt"  # who or what labelled the preferences that it learned from, a sentence or two a line
STAGES = "stages"  # a folder for each stage that keeps something
REWARD_MODEL = "reward_model.json"  # marks the folder of one


def check_adapter(folder: Path) -> dict[str, Any]:
    """The config of a whole adapter that writes replies."""
    if (folder / REWARD_MODEL).exists():
        raise SayableError(f"{folder} holds a reward model, which scores replies and writes none. Give an adapter.")
    config = read_config(folder)
    if (task := config.get("task_type")) not in (None, "CAUSAL_LM"):
        raise SayableError(f"{folder} was trained for {task}, and writes no replies. Give a CAUSAL_LM adapter.")
    check_weights(folder / WEIGHTS)
    return config


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    if not path.is_file():
        is_model = (folder / "config.json").is_file()
        remedy = "It holds a whole model, so name it as the model" if is_model else "Give an adapter's folder"
        raise SayableError(f"{folder} has no {CONFIG}. {remedy}.")
    try:
        config = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise SayableError(f"{path} is not valid JSON ({error}). Mend it, or copy it again.") from error
    if not isinstance(config, dict) or config.get("peft_type") != "LORA":
        raise SayableError(f'{path} lacks "peft_type": "LORA". Give a LoRA adapter as PEFT saves it.')
    return config


def check_weights(path: Path) -> None:
    if not path.is_file():
        raise SayableError(f"{path.parent} has no {path.name}. Copy the whole folder, or save it as safetensors.")
    try:
        safe_open(path, "numpy")  # checks the header against the file's size
    except SafetensorError as error:
        raise SayableError(f"{path} is damaged. Copy it again; in a Git clone, run `git lfs pull`.") from error


def content_hashes(folder: Path, names: Iterable[str] = (CONFIG, WEIGHTS)) -> list[str]:
    return [hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names]


def read_labels(folder: Path) -> list[str]:
    path = folder / LABELS
    return path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if path.is_file() else []
