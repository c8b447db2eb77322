"""The few things that a plain ASGI handler needs."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Send

from sayable_server.errors import ApiError
from sayable_server.logs import id_header
from sayable_server.settings import MEGABYTE
from sayable_server.wire import Json, encode


async def body_parts(headers: Headers, receive: Receive, limit_mb: int) -> AsyncGenerator[bytes, None]:
    """The request's body, refused as soon as it is known to be over the limit."""
    declared, size = int(headers.get("content-length", 0)), 0
    while max(declared, size) <= limit_mb * MEGABYTE:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        size += len(message["body"])
        if size <= limit_mb * MEGABYTE:
            yield message["body"]
            if not message["more_body"]:
                return
    raise ApiError(413, "request_too_large", f"The request's body is over this server's limit of {limit_mb} MB.")


@asynccontextmanager
async def until_hang_up(receive: Receive) -> AsyncIterator[None]:
    """Interrupt the block with ClientDisconnect when the client leaves, whatever the block is waiting for."""

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        interruption.reschedule(0)

    interruption = asyncio.timeout(None)
    try:
        async with interruption:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        if interruption.expired():
            raise ClientDisconnect from None
        raise


async def start_response(send: Send, status: int, headers: dict[str, str]) -> None:
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": [*encoded, id_header()]})


async def send_json(send: Send, status: int, value: Json, headers: dict[str, str]) -> None:
    body = encode(value)
    await start_response(
        send, status, {"content-type": "application/json", "content-length": str(len(body)), **headers}
    )
    await send({"type": "http.response.body", "body": body})


async def send_error(send: Send, error: ApiError) -> None:
    await send_json(send, error.status, error.body(), error.headers())
