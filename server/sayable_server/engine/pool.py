"""HTTP/1.1 to one engine, with a body that goes to a callback as it arrives.

A general client wakes a task for each read, and that costs more than repairing the token in it.
"""

import asyncio
import socket
import ssl
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from time import monotonic
from typing import Any
from urllib.parse import quote, urlsplit

import aiohappyeyeballs
import httptools

CONNECT_SECONDS = 3
IDLE_SECONDS = 3  # vLLM closes a connection that idles for 5 s, so ours must go first.


class Unreachable(Exception):
    """No connection could be made. The message gives the system's reason."""


class _ConnectTimeout(Unreachable, TimeoutError):
    """It may only be busy."""


class Dropped(Exception):
    """The connection closed before the response was whole, or the response was not HTTP."""


def _discard(part: bytes) -> None:
    pass


class Response:
    """Its connection fills it in."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.status = 0
        self._transport = transport
        self._parts: list[bytes] = []
        self.take: Callable[[bytes], None] = self._parts.append
        self._is_over = self._is_whole = False
        self._change: asyncio.Future[None] | None = None

    async def read(self) -> bytes:
        if not self._is_over:
            await self.changed()
        if not self._is_whole:
            raise Dropped
        return b"".join(self._parts)

    def stream(self, take: Callable[[bytes], None]) -> None:
        """Give `take` each part of the body, and then an empty one, however the body ends."""
        parts, self._parts, self.take = self._parts, [], take
        for part in parts:
            take(part)

    def pause(self, is_paused: bool) -> None:
        """While it is paused, the engine's writes back up."""
        if not self._is_over:
            (self._transport.pause_reading if is_paused else self._transport.resume_reading)()

    def close(self, *, soon: bool = False) -> None:
        """If the response isn't over, this is how the engine learns that it should stop.

        `soon` is for when only the body's end is still to come. Seeing it lets the connection be used again.
        """
        self.take = _discard
        if self._is_over:
            return
        if soon:
            asyncio.get_running_loop().call_later(1, self.close)
        else:
            self._transport.abort()

    async def changed(self) -> None:
        """Wait for the status, or else for the end."""
        self._change = asyncio.get_running_loop().create_future()
        try:
            await self._change
        except asyncio.CancelledError:
            self.close()
            raise

    def begin(self, status: int) -> None:
        self.status = status
        self._wake()

    def end(self, *, is_whole: bool) -> None:
        self.pause(False)
        self._is_over, self._is_whole = True, is_whole
        take, self.take = self.take, _discard
        take(b"")
        self._wake()

    def _wake(self) -> None:
        if self._change is not None and not self._change.done():
            self._change.set_result(None)


class _Connection(asyncio.Protocol):
    """Carries one request at a time. The parser calls the methods named `on_*`."""

    transport: asyncio.Transport

    def __init__(self, keep: Callable[["_Connection"], None]) -> None:
        self._keep = keep
        self._parser = httptools.HttpResponseParser(self)
        self._response: Response | None = None
        self._has_length = False  # Without one, the body ends with the connection.
        self.idle_since = 0.0

    async def ask(self, request: bytes) -> Response:
        if self.transport.is_closing():
            raise Dropped
        response = self._response = Response(self.transport)
        self._has_length = False
        self.transport.write(request)
        await response.changed()
        if not response.status:
            raise Dropped
        return response

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        del self._parser  # It refers back to this, and both would otherwise wait for a full collection.
        if self._response is not None:
            self._response.end(is_whole=bool(self._response.status) and not self._has_length)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._has_length |= name.lower() in (b"content-length", b"transfer-encoding")

    def on_headers_complete(self) -> None:
        if self._response is None:
            self.transport.abort()  # As when a proxy answers an idle connection with 408.
        elif (status := self._parser.get_status_code()) >= 200:  # Lower ones only come before the real one.
            self._response.begin(status)

    def on_body(self, part: bytes) -> None:
        if self._response is not None:
            self._response.take(part)

    def on_message_complete(self) -> None:
        if (response := self._response) is not None and response.status:
            self._response = None
            response.end(is_whole=True)
            # A server that refuses a request may not have read all of it.
            if self._parser.should_keep_alive() and response.status < 400:
                self._keep(self)
            else:
                self.transport.abort()


class Pool:
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        parts = urlsplit(url)
        self._host, self._is_secure = parts.hostname or "", parts.scheme == "https"
        self._port = parts.port or (443 if self._is_secure else 80)
        self._root = quote(parts.path, safe="/%:@")
        lines = {"host": parts.netloc, "user-agent": "sayable", "accept-encoding": "identity", **headers}
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in lines.items())
        self._idle: deque[_Connection] = deque()

    async def request(self, method: str, path: str, body: bytes = b"") -> Response:
        """Returns once the response's headers have come."""
        head = f"{method} {self._root}{path} HTTP/1.1\r\n{self._headers}content-length: {len(body)}\r\n\r\n"
        request = head.encode() + body
        if connection := self._take_idle():
            with suppress(Dropped):  # The engine may have closed it just as we took it.
                return await connection.ask(request)
        return await (await self._connect()).ask(request)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().transport.abort()

    def _take_idle(self) -> _Connection | None:
        too_old = monotonic() - IDLE_SECONDS
        while self._idle and self._idle[0].idle_since < too_old:
            self._idle.popleft().transport.abort()
        while self._idle:
            if not (connection := self._idle.pop()).transport.is_closing():
                return connection
        return None

    def _keep(self, connection: _Connection) -> None:
        connection.idle_since = monotonic()
        self._idle.append(connection)

    async def _connect(self) -> _Connection:
        loop = asyncio.get_running_loop()
        tls: dict[str, Any] = {"ssl": _tls(), "server_hostname": self._host} if self._is_secure else {}
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                addresses = await loop.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM)
                connected = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
                return (await loop.create_connection(lambda: _Connection(self._keep), sock=connected, **tls))[1]
        except TimeoutError:
            raise _ConnectTimeout(f"no connection within {CONNECT_SECONDS} s") from None
        except (OSError, UnicodeError) as error:  # A bad certificate too.
            raise Unreachable(str(error)) from None


_tls = cache(ssl.create_default_context)  # Reading the system's certificates takes long enough to hear.
