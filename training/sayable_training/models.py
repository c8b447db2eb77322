"""Loads models and tokenizers, with errors that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from peft import PeftModel
from peft.tuners.tuners_utils import BaseTunerLayer

from sayable.errors import SayableError
from sayable_training.device import best_device, best_dtype
from sayable_training.packing import enable_packing

# transformers and PEFT make their classes at run time, so these say more than their real types would.
Model = Any
Tokenizer = Any


def load_tokenizer(name: str) -> Tokenizer:
    with loading(name):
        tokenizer: Tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if not tokenizer.chat_template:
        raise SayableError(f"{name} has no chat template. Use an instruction-tuned model.")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def load_model(name: str, adapter: Path | str | None = None, *, trainable: bool = False) -> Model:
    """A chat model on the best device, with a LoRA adapter on top if one is given."""
    device = best_device()
    with loading(name):
        model: Model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=best_dtype(device))
    enable_packing(model)
    model.to(device)
    return model if adapter is None else attach_adapter(model, adapter, trainable=trainable)


def attach_adapter(model: Model, adapter: Path | str, *, trainable: bool = False) -> Model:
    if not (Path(adapter) / "adapter_config.json").is_file():
        raise SayableError(f"{adapter} has no adapter_config.json. Give a folder that `sayable train` made.")
    # The adapter stays unmerged, as in vLLM: added to bfloat16 weights, its smaller changes would round away.
    try:
        model = PeftModel.from_pretrained(model, str(adapter), is_trainable=trainable, autocast_adapter_dtype=trainable)
    except (RuntimeError, ValueError) as error:
        raise SayableError(f"The adapter in {adapter} doesn't fit this model. Name the one it was made for.") from error
    return without_input_casts(model)


def without_input_casts(model: Model) -> Model:
    """PEFT copies each layer's input to float32, which autocast then copies straight back."""
    for layer in model.modules():
        if isinstance(layer, BaseTunerLayer):
            layer.cast_input_dtype_enabled = False  # type: ignore[attr-defined]
    return model


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Wraps a `from_pretrained` call."""
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise SayableError(f"Can't load {name}. Give a Hugging Face model ID or a model's folder. ({cause})") from error
