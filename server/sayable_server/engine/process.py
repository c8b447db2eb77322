"""Keeps a managed engine running for as long as the gateway does."""

import asyncio
import logging
import sys
from time import monotonic

from prometheus_client import Counter

from sayable.errors import SayableError
from sayable_server.engine import tether
from sayable_server.engine.client import Engine
from sayable_server.engine.launch import Launch

log = logging.getLogger(__name__)

LONGEST_PAUSE = 60


async def supervise(launch: Launch, engine: Engine, restarts: Counter) -> None:
    """Run the engine until cancelled. One that never came up has wrong settings, so it is not tried again."""
    pause = 1
    while True:
        log.info("Starting %s at %s. The first start also downloads the model.", launch.title, launch.url)
        started_at = monotonic()
        status = await _run(launch)
        if not engine.models:
            raise SayableError(f"{launch.title} stopped with status {status} before it was ready. It says why above.")
        pause = 1 if monotonic() - started_at > 5 * LONGEST_PAUSE else min(2 * pause, LONGEST_PAUSE)
        log.error("The engine stopped with status %s. It starts again in %s s.", status, pause)
        restarts.inc()
        await asyncio.sleep(pause)


async def _run(launch: Launch) -> int:
    # In a session of its own, Ctrl-C doesn't reach the engine before the last replies have finished.
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", tether.__file__, *launch.command),
        env=launch.environment,
        stdin=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        return await process.wait()
    finally:
        if process.stdin is not None:
            process.stdin.close()
        await process.wait()
