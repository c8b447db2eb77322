"""The routes of the console and the API's reference. They only read, and only the figures need a key."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse
from starlette.datastructures import Headers

from sayable_server import status
from sayable_server.console.figures import traffic
from sayable_server.console.history import SPANS, History, until_next_sample
from sayable_server.errors import ApiError
from sayable_server.gateway import Gateway
from sayable_server.upkeep import repeat
from sayable_server.wire import Json, encode

_STATIC = Path(__file__).with_name("static")
_FILES = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*.*")}
_FILE_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cache-control": "no-cache",  # Or a browser would run old scripts after an upgrade.
}
_RECENT_CHANGES = 8


def add_console(api: FastAPI, gateway: Gateway) -> None:
    history = History(gateway.metrics.exported)
    gateway.jobs.append(partial(repeat, history.sample, until_next_sample))
    routes = APIRouter(include_in_schema=False)

    @routes.get("/docs")
    @routes.api_route("/", methods=["GET", "HEAD"])
    async def console() -> Response:
        return await file("index.html")

    @routes.get("/openapi.json")
    async def description() -> Response:
        return Response(await asyncio.to_thread(_description, api), media_type="application/json")

    @routes.get("/console/static/{name:path}")
    async def file(name: str) -> Response:
        if name not in _FILES:
            raise HTTPException(404)
        return FileResponse(_FILES[name], headers=_FILE_HEADERS)

    @routes.get("/console/access")
    async def access(request: Request) -> Json:
        """What a key opens, so that the page can ask for one without first making requests that fail."""
        return {
            "api": _passes(gateway.access.check_caller, request.headers),
            "admin": _passes(gateway.access.check_admin, request.headers),
        }

    @routes.get("/console/summary")
    async def summary(request: Request, span: int = SPANS[1]) -> Response:
        is_admin = _passes(gateway.access.check_admin, request.headers)
        if not is_admin:
            gateway.access.check_caller(request.headers)
        if span not in SPANS:
            raise ApiError(400, "invalid_value", f"`span` must be one of {SPANS}.", "span")
        readings = history.readings(span, await asyncio.to_thread(history.read))
        figures = await asyncio.to_thread(traffic, readings)
        body = encode(figures | await _state(gateway, is_admin=is_admin))
        return Response(body, media_type="application/json", headers={"cache-control": "no-store"})

    api.include_router(routes)


@cache
def _description(api: FastAPI) -> bytes:
    from sayable_server.reference.document import describe  # Only now, since most servers are never asked for it.

    return encode(describe(api))


async def _state(gateway: Gateway, *, is_admin: bool) -> Json:
    """As much as can be known. A server with no engine or a damaged store is when the console matters most."""
    state = {"host": socket.gethostname(), "replicas": status.replicas(gateway), "problem": None}
    models, adapters = [], []
    try:
        models = gateway.model_names()
        adapters = (await status.adapters(gateway))["adapters"]
        gateway.require_ready()
    except ApiError as error:
        state["problem"] = error.message
    changes = [{"name": adapter["name"], **change} for adapter in adapters for change in adapter["changes"]]
    for change in changes:
        if change["by"] == "operator" and not is_admin:
            change["reason"] = None  # It may be anything that the operator typed.
    return state | {
        "models": models,
        "adapters": [{field: adapter[field] for field in ("name", "live", "canary")} for adapter in adapters],
        "changes": sorted(changes, key=lambda change: change["at"])[::-1][:_RECENT_CHANGES],
    }


def _passes(check: Callable[[Headers], None], headers: Headers) -> bool:
    with suppress(ApiError):
        check(headers)
        return True
    return False
