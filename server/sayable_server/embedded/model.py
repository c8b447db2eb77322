"""Runs the new tokens of many sequences through a transformers model in one pass.

The tokens sit side by side in one row, with no padding, so each weight is read once for all of them. Only two things
need to know where a sequence ends: attention, which uses that sequence's memory, and LoRA, which uses its adapter.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, load_peft_weights
from peft.utils.other import get_pattern_key
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AutoModelForCausalLM

from sayable.errors import SayableError
from sayable_server.embedded.cache import Memory
from sayable_server.embedded.hardware import fastest_dtype, prepack

_ATTENTION = "sayable_embedded"  # The registry is global, and training has an entry too.
# For each linear layer that it changes: the two matrices to multiply the input by, the second one already scaled.
Lora = dict[str, tuple[torch.Tensor, torch.Tensor]]


class Work(NamedTuple):
    tokens: list[int]
    memory: Memory
    lora: Lora | None


class BatchedModel:
    def __init__(self, name: str, device: str, dtype: str) -> None:
        self.device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if device == "auto" else device)
        self.dtype: torch.dtype = fastest_dtype(self.device) if dtype == "auto" else getattr(torch, dtype)
        network: Any = AutoModelForCausalLM.from_pretrained(name, dtype=self.dtype)
        self.config = network.config.get_text_config()
        self.defaults = network.generation_config
        plain_layers = set(getattr(self.config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}
        capped = getattr(self.config, "attn_logit_softcapping", None)
        if capped or not (plain_layers and network.is_backend_compatible() and network._supports_sdpa):
            raise SayableError(f"the embedded engine can't run the attention of {name}. Use vLLM for this model.")
        AttentionInterface.register(_ATTENTION, self._attend)
        network.set_attn_implementation(_ATTENTION)
        self._network = network.to(self.device).eval()
        self._linears = {path: layer for path, layer in network.named_modules() if isinstance(layer, torch.nn.Linear)}
        for layer in self._linears.values():
            prepack(layer)
        self._hooked: set[str] = set()
        self._spans: list[tuple[slice, Memory]] = []
        self._lora_spans: list[tuple[slice, Lora]] = []

    def logits(self, batch: list[Work]) -> torch.Tensor:
        """The logits that follow each item's last token. Items with one adapter should be next to each other."""
        ends = list(accumulate(len(work.tokens) for work in batch))
        spans = [slice(end - len(work.tokens), end) for work, end in zip(batch, ends, strict=True)]
        self._spans = [(span, work.memory) for span, work in zip(spans, batch, strict=True)]
        self._lora_spans = []
        for _, group in groupby(range(len(batch)), key=lambda place: id(batch[place].lora)):
            places = list(group)
            if lora := batch[places[0]].lora:
                self._lora_spans.append((slice(spans[places[0]].start, spans[places[-1]].stop), lora))
                self._hook(lora)

        tensor: Callable[[Any], torch.Tensor] = partial(torch.tensor, device=self.device)
        positions = [len(work.memory.tokens) + offset for work in batch for offset in range(len(work.tokens))]
        output = self._network(
            input_ids=tensor([[token for work in batch for token in work.tokens]]),
            position_ids=tensor([positions]),
            use_cache=False,
            logits_to_keep=tensor([end - 1 for end in ends]),
        )
        for work in batch:
            work.memory.tokens += work.tokens
        logits: torch.Tensor = output.logits[0]
        return logits.float().cpu()

    def _attend(
        self, module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: None, **options: Any
    ) -> tuple[torch.Tensor, None]:
        new, window, scale = torch.cat((key, value)), options.get("sliding_window"), options.get("scaling")
        outputs = []
        for span, memory in self._spans:
            held = memory.extend(module.layer_idx, new[:, :, span])
            asking = query[:, :, span]
            if asking.shape[2] == 1:
                # With one token there is nothing to mask, and heads that share their keys can ask together.
                held = held[:, :, -window:] if window else held
                grouped = asking.reshape(1, held.shape[1], -1, asking.shape[3])
                found = scaled_dot_product_attention(grouped, held[:1], held[1:], scale=scale).reshape(asking.shape)
            else:
                visible = torch.ones(asking.shape[2], held.shape[2], dtype=torch.bool, device=self.device)
                earlier = len(memory.tokens)
                visible = visible.tril(earlier).triu(earlier - (window or held.shape[2]) + 1)
                found = scaled_dot_product_attention(asking, held[:1], held[1:], visible, scale=scale, enable_gqa=True)
            outputs.append(found)
        return torch.cat(outputs, dim=2).transpose(1, 2), None

    def _hook(self, lora: Lora) -> None:
        for path in lora.keys() - self._hooked:
            self._linears[path].register_forward_hook(partial(self._add_lora, path))
            self._hooked.add(path)

    def _add_lora(self, path: str, layer: torch.nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        for span, lora in self._lora_spans:
            if pair := lora.get(path):
                output[0, span].addmm_(inputs[0][0, span] @ pair[0], pair[1])

    def read_lora(self, folder: Path) -> Lora:
        """Raises ValueError for an adapter that doesn't fit. PEFT's own layers would run one adapter a row."""
        config: Any = LoraConfig.from_pretrained(str(folder))
        weights = load_peft_weights(str(folder), device="cpu")
        lora = {}
        for prefix in {name.rpartition(".lora_")[0] for name in weights}:
            path = prefix.removeprefix("base_model.model.")
            down, up = weights.get(f"{prefix}.lora_A.weight"), weights.get(f"{prefix}.lora_B.weight")
            layer = self._linears.get(path)
            if down is None or up is None or layer is None or path == "lm_head":
                raise ValueError(f"{path} is not a linear layer inside this model's blocks.")
            if (up.shape[0], down.shape[1]) != (layer.out_features, layer.in_features):
                raise ValueError(f"the shape of {path} doesn't fit this model.")
            alpha = config.alpha_pattern.get(get_pattern_key(config.alpha_pattern, path), config.lora_alpha)
            scale = alpha / (math.sqrt(len(down)) if config.use_rslora else len(down))
            lora[path] = (down.T.to(self.device, self.dtype), (up.float() * scale).T.to(self.device, self.dtype))
        return lora
