"""Ends a wait that has stalled, or whose caller has left. One loop looks at them all, so a token costs nothing more."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Literal

from starlette.requests import ClientDisconnect

from sayable_server.errors import ApiError
from sayable_server.line import Line, ignore
from sayable_server.settings import Settings

Deadline = Literal["first_token", "idle", "plain"]


class Stalled(ApiError):
    def __init__(self, deadline: Deadline, seconds: float) -> None:
        message = f"The engine sent nothing for {seconds:g} s, this server's --{deadline.replace('_', '-')}-seconds."
        super().__init__(504, "engine_timeout", message)
        self.deadline = deadline


Check = Callable[[], Exception | None]


class Watchdog:
    def __init__(self, settings: Settings) -> None:
        self.seconds: dict[Deadline, float] = {
            "first_token": settings.first_token_seconds,
            "idle": settings.idle_seconds,
            "plain": settings.plain_seconds,
        }
        self.watches: set[Watch] = set()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(min(1, min(self.seconds.values()) / 10))
            for watch in self.watches:
                watch.interrupt(watch.check())

    def stall(self, progress: Callable[[], int] | None, is_lost: Callable[[], bool]) -> Check:
        """A check on the engine. `progress` grows with each token, and a plain request has none.

        Before the first token, `is_lost` can end the wait early.
        """
        deadline: Deadline = "first_token" if progress else "plain"
        seen, since = 0, monotonic()

        def check() -> Stalled | None:
            nonlocal deadline, seen, since
            if progress and (made := progress()) != seen:
                deadline, seen, since = "idle", made, monotonic()
            is_late = monotonic() - since >= self.seconds[deadline] or (not seen and is_lost())
            return Stalled(deadline, self.seconds[deadline]) if is_late else None

        return check


class Watch:
    """Interrupts its block, whatever that waits for, with the error that `check` gives or with ClientDisconnect."""

    __slots__ = ("_error", "_line", "_task", "_watchdog", "check")

    def __init__(self, watchdog: Watchdog, line: Line, check: Check) -> None:
        self._watchdog, self._line, self.check = watchdog, line, check
        self._error: Exception | None = None
        task = asyncio.current_task()
        assert task is not None
        self._task = task

    def __enter__(self) -> None:
        if self._line.has_hung_up:
            raise ClientDisconnect
        self._watchdog.watches.add(self)
        self._line.on_hang_up = lambda: self.interrupt(ClientDisconnect())

    def __exit__(self, *_: object) -> None:
        self._watchdog.watches.remove(self)
        self._line.on_hang_up = ignore
        # A count that is left means that the task was also cancelled for good, as at shutdown.
        if self._error is not None and not self._task.uncancel():
            raise self._error from None

    def interrupt(self, error: Exception | None) -> None:
        if error is not None and self._error is None:
            self._error = error
            self._task.cancel()
