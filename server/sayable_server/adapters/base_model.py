"""What the gateway can learn of a base model without loading it."""

import os
import re
from pathlib import Path

from sayable_server.adapters.tensors import FLOATS, TensorFile
from sayable_server.engine.client import Model


def short_name(model: str) -> str:
    """The name that a model's id, a copy of it in a folder, and its place in the Hugging Face cache all share."""
    cached = re.search(r"models--.+?--(.+?)[/\\]snapshots", model)
    name = cached[1] if cached else re.split(r"[/\\]", model.rstrip("/\\"))[-1]
    return re.sub(r"[^a-z0-9._-]", "_", name.lower()).strip(".")[:100] or "model"


def family(model: Model) -> str:
    """The same for every replica that can share adapters."""
    return short_name(model.root or model.id)


def module_shapes(model: str) -> dict[str, list[int] | None]:
    """Each module's weight shape, or None if it is quantised. Empty unless the weights are on this machine."""
    shapes: dict[str, list[int] | None] = {}
    try:
        for file in _folder(model).glob("*.safetensors"):
            for name, tensor in TensorFile(file).tensors.items():
                module, _, parameter = name.rpartition(".")
                if parameter == "weight" and tensor.dtype in FLOATS:
                    shapes[module] = tensor.shape
                else:
                    shapes.setdefault(module, None)
    except (OSError, ValueError):
        return {}
    return shapes


def _folder(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub")).expanduser()
    repository = cache / f"models--{model.replace('/', '--')}"
    return repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
