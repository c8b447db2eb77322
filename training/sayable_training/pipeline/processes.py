"""Sharing a run among processes. Each runs the whole recipe, and the first does what needs doing only once."""

import os
import socket
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import NoReturn

from sayable.errors import SayableError

# The others wait while the first process works with a teacher, which can take hours.
_PATIENCE = timedelta(days=7)


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def is_first() -> bool:
    return os.environ.get("RANK", "0") == "0"


def wait_for_all() -> None:
    if count() > 1:
        import torch
        from accelerate import PartialState

        PartialState(cpu=not torch.cuda.is_available(), timeout=_PATIENCE).wait_for_everyone()


def relaunch(processes: int, arguments: Sequence[str]) -> NoReturn:
    """Become `accelerate launch`, running `sayable ARGUMENTS` on each process."""
    import torch

    if 0 < (gpus := torch.cuda.device_count()) < processes:
        raise SayableError(f"--processes {processes} needs a GPU for each, and this machine has {gpus}.")
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, torch.get_num_threads() // processes)))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Despite its name, --multi_gpu only picks torch's launcher. On a CPU, the other choice is MPI.
    options = f"--multi_gpu --num_processes {processes} --num_machines 1 --main_process_port {port}"
    defaults = "--mixed_precision no --dynamo_backend no"
    launcher = [sys.executable, "-m", "accelerate.commands.launch", *options.split(), *defaults.split()]
    os.execv(sys.executable, [*launcher, "--module", "sayable", *arguments])
