"""Makes the most of the processor at hand."""

import torch


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 halves the memory traffic, but is several times slower where the hardware has to emulate it."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and _cpu_has_bfloat16() else torch.float32


def prepack(layer: torch.nn.Linear) -> None:
    """On x86, lay a weight out for oneDNN once. It would do so on every call, which costs more than the sums."""
    weight = layer.weight.detach()
    is_x86 = weight.is_cpu and torch.cpu._is_avx2_supported() and torch.backends.mkldnn.is_available()
    is_native = weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and _cpu_has_bfloat16())
    if not (is_x86 and is_native and type(layer) is torch.nn.Linear):
        return
    packed, linear = torch.ops.mkldnn._reorder_linear_weight(weight, 4), torch.ops.mkldnn._linear_pointwise.default
    layer.forward = lambda input: linear(input, packed, layer.bias, "none", [], "")  # type: ignore[method-assign]
    layer.weight = torch.nn.Parameter(weight.new_empty(0))


def _cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
