"""The few things that a plain ASGI handler needs."""

from collections.abc import AsyncGenerator

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from sayable_server.errors import ApiError
from sayable_server.logs import id_header
from sayable_server.settings import MEGABYTE
from sayable_server.wire import Headers, Json, encode


def headers_of(scope: Scope) -> Headers:
    """By their names in lower case. Of two with one name, the first counts."""
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in reversed(scope["headers"])}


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
