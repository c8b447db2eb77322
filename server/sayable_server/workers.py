"""The gateway's other processes on this machine. They share its socket, its store and its metrics."""

import asyncio
import logging
import multiprocessing
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from multiprocessing.process import BaseProcess

from prometheus_client.multiprocess import mark_process_dead

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.1
RESTART_SECONDS = 1


@asynccontextmanager
async def running(crew: Sequence[Callable[[], None]], *, until: Callable[[], bool]) -> AsyncIterator[None]:
    """Keep a process on each function. They get SIGTERM when `until` is true, and the block's end waits for them."""
    has_ended = False
    keepers = [asyncio.create_task(_keep(work, lambda: has_ended or until())) for work in crew]
    try:
        yield
    finally:
        has_ended = True
        await asyncio.gather(*keepers)


async def _keep(work: Callable[[], None], is_over: Callable[[], bool]) -> None:
    while not is_over():
        worker = multiprocessing.get_context("spawn").Process(target=work, daemon=True)
        worker.start()
        await _until(worker, is_over)
        worker.terminate()
        await _until(worker, lambda: False)
        mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]
        if not is_over():
            log.error("A worker stopped with status %s, and is started again.", worker.exitcode)
            await asyncio.sleep(RESTART_SECONDS)


async def _until(worker: BaseProcess, condition: Callable[[], bool]) -> None:
    while worker.is_alive() and not condition():  # noqa: ASYNC110 (neither of them is an event)
        await asyncio.sleep(LOOK_SECONDS)


def when_abandoned(act: Callable[[], None]) -> None:
    """In a worker: act once the first process has gone, even by SIGKILL."""
    loop, parent = asyncio.get_running_loop(), multiprocessing.parent_process()

    def notice(sentinel: int) -> None:
        loop.remove_reader(sentinel)
        act()

    if parent is not None:
        loop.add_reader(parent.sentinel, notice, parent.sentinel)
