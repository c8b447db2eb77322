"""Ends a reply that has stalled. A timer looks at its progress now and then, so a token costs nothing more."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Literal

from sayable_server.errors import ApiError
from sayable_server.settings import Settings

Deadline = Literal["first_token", "idle", "plain"]


class Stalled(ApiError):
    def __init__(self, deadline: Deadline, seconds: float) -> None:
        message = f"The engine sent nothing for {seconds:g} s, this server's --{deadline.replace('_', '-')}-seconds."
        super().__init__(504, "engine_timeout", message)
        self.deadline = deadline


@asynccontextmanager
async def until_stalled(
    settings: Settings, progress: Callable[[], int] | None, is_lost: Callable[[], bool]
) -> AsyncIterator[None]:
    """Interrupt the block with Stalled. `progress` grows with each token, and a plain request has none.

    Before the first token, `is_lost` can end the wait early.
    """
    loop = asyncio.get_running_loop()
    deadline: Deadline = "first_token" if progress else "plain"
    seconds = settings.first_token_seconds if progress else settings.plain_seconds
    step = min(1, seconds / 10, settings.idle_seconds / 10)
    seen, since = 0, loop.time()
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal deadline, seconds, seen, since, timer
        if progress and (made := progress()) != seen:
            deadline, seconds, seen, since = "idle", settings.idle_seconds, made, loop.time()
        if loop.time() - since < seconds and (seen or not is_lost()):
            timer = loop.call_later(step, look)
        else:
            interruption.reschedule(0)

    interruption = asyncio.timeout(None)
    timer = loop.call_later(step, look)
    try:
        async with interruption:
            yield
    except TimeoutError:
        if interruption.expired():
            raise Stalled(deadline, seconds) from None
        raise
    finally:
        timer.cancel()
