"""Folds an adapter into its base model's weights."""

import shutil
import tempfile
from pathlib import Path

import torch
import transformers

from sayable_training.models import attach_adapter, load_outline, load_tokenizer, load_weights
from sayable_training.progress import say


def merge(base: str, adapter: Path, out: Path) -> None:
    """Writes a whole model, in the base's own precision. `out` appears in one rename."""
    say(f"Loading {base}")
    tokenizer = load_tokenizer(base)
    attach_adapter(load_outline(base), adapter)
    model = load_weights(transformers.AutoModelForCausalLM, base, torch.device("cpu"), dtype="auto")
    merged = attach_adapter(model, adapter).merge_and_unload(safe_merge=True)
    say(f"Writing {out}")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as scratch:
        whole = Path(scratch, "model")
        merged.save_pretrained(whole)
        tokenizer.save_pretrained(whole)
        for weights in whole.glob("*.safetensors"):  # they are made private, and an engine may run as another user
            shutil.copymode(whole / "config.json", weights)
        whole.rename(out)
