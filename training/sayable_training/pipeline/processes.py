"""Sharing a run among processes. Each runs the whole recipe, and the first does what needs doing only once."""

import logging
import os
import socket
from collections.abc import Sequence
from datetime import timedelta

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

        state = PartialState(cpu=not torch.cuda.is_available(), timeout=_PATIENCE)
        try:
            state.wait_for_everyone()
        except RuntimeError as error:
            raise SayableError(f"process {state.process_index} lost touch with the others: {error}") from error


def use_one_gpu() -> None:
    """TRL refuses to train in a single process that sees several. Call this before anything touches CUDA."""
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]


def launch(processes: int, arguments: Sequence[str]) -> None:
    """Run `sayable ARGUMENTS` on each process, through `accelerate launch`."""
    import torch
    from accelerate.commands.launch import launch_command, launch_command_parser
    from accelerate.utils import patch_environment
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    if 0 < (gpus := torch.cuda.device_count()) < processes:
        raise SayableError(f"--processes {processes} needs a GPU for each, and this machine has {gpus}.")
    threads = os.environ.get("OMP_NUM_THREADS") or max(1, torch.get_num_threads() // processes)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Despite its name, --multi_gpu only picks torch's launcher. On a CPU, the other choice is MPI.
    options = f"--multi_gpu --num_processes {processes} --num_machines 1 --main_process_port {port}"
    defaults = "--mixed_precision no --dynamo_backend no"
    command = [*options.split(), *defaults.split(), "--module", "sayable", *arguments]
    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)  # the processes speak for themselves
    try:
        with patch_environment(OMP_NUM_THREADS=threads):
            launch_command(launch_command_parser().parse_args(command))
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        ending = f"was ended by {failure.signal_name()}" if failure.exitcode < 0 else "failed, for the reason above"
        raise SayableError(f"process {rank} {ending}. Once that is put right, the same command goes on.") from error
