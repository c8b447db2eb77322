"""Checks an adapter before any engine sees it. vLLM answers 200 for one with the wrong module paths or shapes."""

import json
import re
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec

from sayable_server.adapters.base_model import family, module_shapes, short_name
from sayable_server.adapters.files import CONFIG, NO_PICKLES, WEIGHTS
from sayable_server.adapters.store import digest_of
from sayable_server.adapters.tensors import FLOATS, TensorFile
from sayable_server.engine.client import Model
from sayable_server.errors import ApiError
from sayable_server.settings import MEGABYTE

_LORA_WEIGHT = re.compile(r"(?:base_model\.model\.)?(?P<module>.+)\.lora_(?P<side>[AB])\.weight")
_PLAIN_MODULE = re.compile(r"model\.(layers\.|embed_tokens$|norm$)|lm_head$")  # As in Llama, Qwen and Mistral.
_UNSUPPORTED = (
    "use_dora",
    "lora_bias",
    "modules_to_save",
    "trainable_token_indices",
    "layer_replication",
    "alora_invocation_tokens",
    "use_qalora",
    "use_bdlora",
)
# The other ways to initialise an adapter also change the base model's weights.
_PLAIN_INITS = ("true", "false", "gaussian", "eva", "orthogonal", "mica", "lora_ga")
_Alpha = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class _Config(msgspec.Struct):
    r: Annotated[int, msgspec.Meta(ge=1)]
    lora_alpha: _Alpha
    target_modules: list[str] | str | None
    task_type: str | None = None
    base_model_name_or_path: str | None = None
    bias: str = "none"
    use_rslora: bool | None = None  # An engine would take the text "false" for true.
    init_lora_weights: bool | str = True
    rank_pattern: dict[str, int] | None = None
    alpha_pattern: dict[str, _Alpha] | None = None
    target_parameters: list[str] | None = None

    @property
    def ranks(self) -> set[int]:
        return {self.r, *(self.rank_pattern or {}).values()}


class Checked(NamedTuple):
    digest: str
    rank: int
    fits: bool  # Its modules were found in the base model's own files, which aren't always at hand.


def broken(reason: str) -> ApiError:
    return ApiError(400, "invalid_adapter", reason)


def receive(
    config_file: BinaryIO, weights_file: BinaryIO, folder: Path, base: Model, *, any_base: bool, max_rank: int
) -> Checked:
    """Write an adapter into `folder` and check it. `any_base` trusts one that names another base model."""
    fields = _read_config(config_file)
    config = _check_config(fields)
    if not any_base and not is_for(config.base_model_name_or_path, base):
        raise broken(
            f"The adapter was trained on {config.base_model_name_or_path}, but this server runs {base.id}. "
            "If they are the same model under two names, push with --skip base."
        )
    if max(config.ranks) > max_rank:
        raise broken(f"The adapter's rank is {max(config.ranks)}, and the engine's --max-lora-rank allows {max_rank}.")
    # Written anew, so that neither an editor's byte order mark nor its line ends reach the engine or the digest.
    (folder / CONFIG).write_text(json.dumps(fields, indent=2, sort_keys=True))
    with (folder / WEIGHTS).open("wb") as copy:
        shutil.copyfileobj(weights_file, copy, MEGABYTE)
    fits = _check_fit(_check_weights(folder / WEIGHTS, config), base)
    return Checked(digest_of(folder), config.r, fits)


def is_for(trained_on: str | None, base: Model) -> bool:
    return not trained_on or short_name(trained_on) in (short_name(base.id), family(base))


def _read_config(file: BinaryIO) -> dict[str, Any]:
    try:
        fields = json.loads(file.read(MEGABYTE))
    except (ValueError, RecursionError) as error:
        raise broken(f"{CONFIG} is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise broken(f"{CONFIG} must hold a JSON object.")
    return fields


def _check_config(fields: dict[str, Any]) -> _Config:
    if fields.get("peft_type") != "LORA":
        raise broken(f"Only LoRA adapters can be served, and this one's peft_type is {fields.get('peft_type')!r}.")
    try:
        config = msgspec.convert(fields, _Config)
    except msgspec.ValidationError as error:
        raise broken(f"{CONFIG} is wrong: {error}.") from None
    if config.task_type not in (None, "CAUSAL_LM"):
        raise broken(f"The adapter's task_type is {config.task_type}, and a chat model needs CAUSAL_LM.")
    unsupported = [name for name in _UNSUPPORTED if fields.get(name)]
    if config.bias != "none":
        unsupported.append("bias")
    if str(config.init_lora_weights).lower() not in _PLAIN_INITS:
        unsupported.append(f"init_lora_weights={config.init_lora_weights}")
    if unsupported:
        raise broken(f"The adapter uses {', '.join(unsupported)}, which vLLM can't serve. Train a plain LoRA.")
    return config


def _check_weights(path: Path, config: _Config) -> dict[str, list[int]]:
    """The shape of the weight that each module's pair of matrices adds to."""
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith((b"PK", b"\x80")) and not start.endswith(b"{"):
        raise broken(f"{WEIGHTS} is a pickle under another name. {NO_PICKLES}")
    if start.startswith(b"version h"):
        raise broken(f"{WEIGHTS} is a Git LFS pointer. Fetch the weights with `git lfs pull`.")
    try:
        weights = TensorFile(path)
    except ValueError as error:
        raise broken(f"{WEIGHTS} {error}. Save or copy it again.") from None

    pairs: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for name, tensor in weights.tensors.items():
        match = _LORA_WEIGHT.fullmatch(name)
        if match is None or len(tensor.shape) != 2 or tensor.dtype not in FLOATS:
            raise broken(
                f"The tensor {name} is not a linear layer's lora_A.weight or lora_B.weight, as PEFT's save_pretrained "
                "writes them, and only those can be served."
            )
        if not weights.is_finite(name):
            raise broken(f"The tensor {name} holds NaN or infinity, so its training diverged.")
        pairs[match["module"]][match["side"]] = tensor.shape
    if not pairs:
        raise broken(f"{WEIGHTS} holds no tensors.")
    for module, sides in pairs.items():
        if len(sides) != 2 or sides["A"][0] != sides["B"][1]:
            raise broken(f"The module {module} needs a lora_A and a lora_B of one rank.")
        # vLLM checks only the config's ranks against its limit. Fused experts' matrices are stacked.
        if sides["A"][0] not in config.ranks and not (config.target_parameters and ".experts" in module):
            raise broken(f"The module {module} has rank {sides['A'][0]}, but {CONFIG} says {config.r}.")
    # The engine's own rounding can pass for an effect, so trying the adapter would not always show this.
    if all(weights.is_zero(name) for name in weights.tensors if ".lora_B." in name):
        raise broken("The adapter is untrained: its lora_B matrices are all zero.")
    return {module: [sides["B"][0], sides["A"][1]] for module, sides in pairs.items()}


def _check_fit(shapes: dict[str, list[int]], base: Model) -> bool:
    known = module_shapes(base.root or base.id)
    is_plain = bool(known) and all(_PLAIN_MODULE.match(module) for module in known)
    if not is_plain and known.keys().isdisjoint(shapes):
        return False  # Other checkpoints may name their modules differently once loaded, so only its effect can tell.
    for module, shape in shapes.items():
        # A tied output layer and fused experts have no tensor of their own name.
        if module not in known and module != "lm_head" and ".experts" not in module:
            raise broken(f"The adapter changes {module}, which {base.id} doesn't have. It is for another model.")
        expected = known.get(module)
        if expected is not None and sorted(expected) != sorted(shape):  # Some layers store their weight transposed.
            raise broken(
                f"The adapter's {module} is {shape}, but that of {base.id} is {expected}. It is for another model."
            )
    return True
