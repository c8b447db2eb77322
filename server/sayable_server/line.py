"""A caller's connection, for what ASGI does only through a task: writing a token, and noticing a hang-up."""

import asyncio
from collections.abc import Callable
from typing import Any

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


def ignore(*_: object) -> None:
    pass


class Line:
    """The request that is being served sets the callbacks."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.has_hung_up = False
        self.is_full = False  # The caller reads more slowly than we write.
        self.on_full: Callable[[bool], None] = ignore
        self.on_hang_up: Callable[[], None] = ignore

    @staticmethod
    def of(scope: Scope) -> "Line":
        line: Line = scope["state"]["line"]
        return line

    def write(self, part: bytes) -> None:
        """A part of a chunked body. Its headers and its end go through ASGI."""
        if not self.transport.is_closing():
            self.transport.write(b"%x\r\n%b\r\n" % (len(part), part))


class LineProtocol(HttpToolsProtocol):
    """uvicorn's own protocol, which also keeps a Line up to date."""

    def __init__(self, *, app_state: dict[str, Any], **options: Any) -> None:
        self._line = Line()
        super().__init__(app_state=app_state | {"line": self._line}, **options)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._line.transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._line.has_hung_up = True
        self._line.on_hang_up()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if not self.pipeline:  # A large body pauses reading, and a hang-up would then go unnoticed.
            self.flow.resume_reading()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._line.is_full = True
        self._line.on_full(True)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._line.is_full = False
        self._line.on_full(False)
