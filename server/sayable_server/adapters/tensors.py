"""Reads safetensors files. The library for them needs torch or NumPy to look at values, and the gateway has neither."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from sayable_server.settings import MEGABYTE

_MAX_HEADER_BYTES = 32 * MEGABYTE
_Size = Annotated[int, msgspec.Meta(ge=0)]
# For each type: its width, and the values of its last byte that mean NaN, infinity, or too large to compute with.
FLOATS = {"F32": (4, b"\x7f\xff"), "BF16": (2, b"\x7f\xff"), "F16": (2, b"\x7c\x7d\x7e\x7f\xfc\xfd\xfe\xff")}


class Tensor(msgspec.Struct):
    dtype: str
    shape: list[_Size]
    data_offsets: tuple[_Size, _Size]


class TensorFile:
    """Raises ValueError, with a reason that follows the file's name, unless the file is whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            if not 2 <= length <= _MAX_HEADER_BYTES:
                raise ValueError("is not a safetensors file")
            header = file.read(length)
        if len(header) < length:
            raise ValueError("is cut short")
        try:
            entries = msgspec.json.decode(header, type=dict[str, msgspec.Raw])
            entries.pop("__metadata__", None)
            self.tensors = {name: msgspec.json.decode(entry, type=Tensor) for name, entry in entries.items()}
        except (ValueError, RecursionError):
            raise ValueError("has a damaged header") from None
        self._start = 8 + length
        self._check_layout(path.stat().st_size - self._start)

    def _check_layout(self, size: int) -> None:
        position = 0
        for tensor in sorted(self.tensors.values(), key=lambda tensor: tensor.data_offsets):
            begin, end = tensor.data_offsets
            expected = math.prod(tensor.shape) * FLOATS[tensor.dtype][0] if tensor.dtype in FLOATS else end - begin
            if begin != position or end - begin != expected:
                raise ValueError("has a damaged header")
            position = end
        if size != position:
            raise ValueError("is cut short" if size < position else "has bytes after its last tensor")

    def is_finite(self, name: str) -> bool:
        not_finite = FLOATS[self.tensors[name].dtype][1]
        return not any(value in last_bytes for last_bytes in self._last_bytes(name) for value in not_finite)

    def is_zero(self, name: str) -> bool:
        """Or too small to matter."""
        return not any(last_bytes.strip(b"\x00\x80") for last_bytes in self._last_bytes(name))

    def _last_bytes(self, name: str) -> Iterator[bytes]:
        """Each value's sign and the top of its exponent, a part of the tensor at a time."""
        tensor = self.tensors[name]
        width, (begin, end) = FLOATS[tensor.dtype][0], tensor.data_offsets
        with self._path.open("rb") as file:
            file.seek(self._start + begin)
            for position in range(begin, end, MEGABYTE):
                yield file.read(min(MEGABYTE, end - position))[width - 1 :: width]
