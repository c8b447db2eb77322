"""Loads models and tokenizers, with errors that a user can act on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.tuners_utils import BaseTunerLayer
from safetensors import SafetensorError
from safetensors.torch import load_file

from sayable.errors import SayableError
from sayable_training.adapter_folder import CONFIG, WEIGHTS, read_config
from sayable_training.device import best_device, best_dtype, if_out_of_memory
from sayable_training.model_names import cannot_load
from sayable_training.packing import enable_packing

# transformers and PEFT make their classes at run time, so these say more than their real types would.
Model = Any
Tokenizer = Any


def load_tokenizer(name: str) -> Tokenizer:
    with _loading(name):
        tokenizer: Tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if not tokenizer.chat_template:
        raise SayableError(f"{name} has no chat template. Use an instruction-tuned model.")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def load_model(name: str, adapter: Path | None = None, *, trainable: bool = False) -> Model:
    """A chat model on the best device, with a LoRA adapter on top if one is given."""
    device = best_device()
    model = load_weights(transformers.AutoModelForCausalLM, name, device, dtype=best_dtype(device))
    enable_packing(model)
    return model if adapter is None else attach_adapter(model, adapter, trainable=trainable)


def load_encoder(name: str, tokenizer_options: dict[str, Any], **options: Any) -> tuple[Tokenizer, Model]:
    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **tokenizer_options)
    return tokenizer, load_weights(transformers.AutoModel, name, best_device(), **options)


def load_weights(kind: Any, name: str, device: torch.device, **options: Any) -> Model:
    # On a GPU, transformers would download kernels from the hub and run them, at each change between train and eval.
    with _loading(name), if_out_of_memory():
        return kind.from_pretrained(name, use_kernels=False, **options).to(device)


def load_outline(name: str) -> Model:
    """A chat model's layers with no weights, to learn at once whether an adapter fits them."""
    with _loading(name), torch.device("meta"):
        return transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(name))


def new_adapter(model: Model, rank: int, alpha: int, modules: str | list[str], task: str = "CAUSAL_LM") -> Model:
    config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=modules, task_type=task)
    try:
        adapted: Model = get_peft_model(model, config)
    except ValueError as error:
        raise SayableError(f"lora.modules doesn't fit {model.name_or_path}: {str(error).splitlines()[0]}") from error
    # PEFT objects only if no name at all matches.
    for module in modules if isinstance(modules, list) else ():
        if not any(f".{name}".endswith(f".{module}") for name in adapted.targeted_module_names):
            raise SayableError(f"lora.modules names {module}, which {model.name_or_path} doesn't have.")
    return _without_input_casts(adapted)


def attach_adapter(model: Model, adapter: Path, *, trainable: bool = False) -> Model:
    """It stays unmerged, as in vLLM: added to bfloat16 weights, its smaller changes would round away."""
    fields = read_config(adapter)
    if not all(weight.isfinite().all() for weight in load_file(adapter / WEIGHTS).values()):
        raise SayableError(f"{adapter / WEIGHTS} holds NaN or infinity, so its training diverged. Train it again.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "for .*: copying from a non-meta parameter")  # into an outline
            adapted = PeftModel.from_pretrained(
                model,
                str(adapter),
                config=LoraConfig.from_peft_type(**fields),
                is_trainable=trainable,
                autocast_adapter_dtype=trainable,
                torch_device="cpu",
                strict_adapter_check="error",  # else weights that match no layer are left out
            )
    except (RuntimeError, ValueError, TypeError) as error:
        made_for = fields.get("base_model_name_or_path") or "the model that it was made for"
        remedy = f"Restore its {CONFIG}" if made_for == model.name_or_path else f"Use it with {made_for}"
        raise SayableError(f"the adapter in {adapter} doesn't fit {model.name_or_path}. {remedy}.") from error
    return _without_input_casts(adapted)


def mixed_precision(model: Model) -> torch.autocast:
    """LoRA's weights are float32 while they train, and the model's may be bfloat16."""
    return torch.autocast(model.device.type, torch.bfloat16, enabled=model.dtype == torch.bfloat16)


def _without_input_casts(model: Model) -> Model:
    """PEFT copies each layer's input to float32, which autocast then copies straight back."""
    for layer in model.modules():
        if isinstance(layer, BaseTunerLayer):
            layer.cast_input_dtype_enabled = False  # type: ignore[attr-defined]
    return model


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.disable_progress_bar()
    try:
        yield
    except SafetensorError as error:
        raise SayableError(f"the weights of {name} are damaged. Copy or download them again.") from error
    except (OSError, ValueError) as error:
        raise cannot_load(name, error) from error
