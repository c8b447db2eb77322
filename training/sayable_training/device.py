"""Where models run, and the settings that make them quick there."""

import ctypes
import functools
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch

from sayable.errors import SayableError


def best_device() -> torch.device:
    if torch.cuda.is_available():
        # cuDNN's attention builds and keeps a graph for each shape, and almost every batch here has a new one.
        torch.backends.cuda.enable_cudnn_sdp(False)
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    _reuse_freed_memory()
    return torch.device("cpu")


def best_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def free_memory(device: torch.device) -> float:
    """The bytes that this process can still use, among them those that it holds for reuse."""
    if device.type == "cuda":
        held = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss / 2
    container_limit = Path("/sys/fs/cgroup/memory.max")
    limit = container_limit.read_text().strip() if container_limit.exists() else ""
    return (min(free, int(limit)) if limit.isdigit() else free) / int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


@contextmanager
def if_out_of_memory(remedy: str = "Stop whatever else is using it, or choose a smaller model.") -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise SayableError(f"the GPU is out of memory. {remedy}") from error


@functools.cache
def _reuse_freed_memory() -> None:
    """glibc hands each large tensor's pages back to the kernel, and the next step faults them all in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, 2**31 - 1)
