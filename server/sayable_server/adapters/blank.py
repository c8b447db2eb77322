"""An adapter that changes nothing, to stand for the base model on vLLM's CPU build.

That build marks a request with no adapter as slot -1, and so gives it the last slot's adapter whenever it shares a
batch with a request that has one. A request that names this adapter gets a slot of zeros instead.
"""

import secrets
from pathlib import Path

from sayable_server.adapters.files import CONFIG, WEIGHTS
from sayable_server.wire import encode

BLANK = "blank"  # in place of a digest
# vLLM pads matrices that are too small, and ignores a module path that the model doesn't have.
_MODULE = "base_model.model.model.layers.0.self_attn.o_proj"
_CONFIG = {"peft_type": "LORA", "r": 1, "lora_alpha": 1, "target_modules": ["o_proj"]}


def write(folder: Path) -> None:
    tensors = {
        f"{_MODULE}.lora_{side}.weight": {"dtype": "F32", "shape": [1, 1], "data_offsets": [start, start + 4]}
        for side, start in (("A", 0), ("B", 4))
    }
    header = encode(tensors).ljust(512)
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in ((CONFIG, encode(_CONFIG)), (WEIGHTS, len(header).to_bytes(8, "little") + header + bytes(8))):
        if not (folder / name).exists():
            draft = folder / secrets.token_hex(8)
            draft.write_bytes(data)
            draft.replace(folder / name)
