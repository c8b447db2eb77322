"""The HTTP application."""

import asyncio
import time
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from sayable_server import logs, status
from sayable_server.adapters import api as adapters_api
from sayable_server.asgi import headers_of, send_error
from sayable_server.chat.endpoint import ChatCall
from sayable_server.console.routes import add_console
from sayable_server.errors import ApiError
from sayable_server.gateway import Gateway
from sayable_server.line import Line
from sayable_server.parsing.sampler import add_parsing
from sayable_server.wire import Json

CHAT_PATHS = frozenset(f"{prefix}/chat/completions{end}" for prefix in ("/v1", "") for end in ("", "/"))


def create_app(gateway: Gateway) -> ASGIApp:
    """Chat goes straight to its handler, and everything else through FastAPI."""
    api = _create_api(gateway)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = headers_of(scope)
        logs.begin_request(headers)
        is_chat = scope["path"] in CHAT_PATHS
        try:
            gateway.access.check_origin(headers)
            if is_chat and scope["method"] != "POST":
                raise ApiError(405, "method_not_allowed", "Chat completions take a POST request.")
            if scope["path"].startswith("/admin"):
                gateway.access.check_admin(headers)  # Here, so that no body is read for a stranger.
        except ApiError as error:
            await send_error(send, error)
        else:
            if is_chat:
                await ChatCall(gateway, headers, Line.of(scope), receive, send).serve()
            else:
                await api(scope, receive, logs.with_id(send))

    return app


def _create_api(gateway: Gateway) -> FastAPI:
    api = FastAPI(title="Sayable", openapi_url=None)
    api.include_router(adapters_api.router(gateway))
    add_console(api, gateway)
    add_parsing(gateway)
    for kind in (ApiError, HTTPException, RequestValidationError, ClientDisconnect):
        api.add_exception_handler(kind, _error_response)
    started_at = int(time.time())

    def card(name: str) -> Json:
        return {"id": name, "object": "model", "created": started_at, "owned_by": "sayable"}

    @api.get("/v1/models")
    @api.get("/models")
    async def list_models(request: Request) -> Json:
        gateway.access.check_caller(request.headers)
        return {"object": "list", "data": [card(name) for name in gateway.model_names()]}

    @api.get("/v1/models/{name:path}")
    @api.get("/models/{name:path}")
    async def get_model(name: str, request: Request) -> Json:
        gateway.access.check_caller(request.headers)
        gateway.route(name)
        return card(name)

    @api.api_route("/healthz", methods=["GET", "HEAD"])
    async def health() -> Json:
        return {"status": "ok"}

    @api.api_route("/readyz", methods=["GET", "HEAD"])
    async def readiness() -> Json:
        gateway.require_ready()
        return {"status": "ready"}

    @api.get("/admin/replicas")
    async def replicas() -> Json:
        return {"replicas": status.replicas(gateway)}

    @api.get("/metrics")
    async def metrics() -> Response:
        # With many versions this takes long enough for a listener to hear, so streams must go on meanwhile.
        text = await asyncio.to_thread(generate_latest, gateway.metrics.exported)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    return api


async def _error_response(request: Request, error: Exception) -> Response:
    match error:
        case ApiError():
            refusal = error
        case HTTPException(status_code=code):
            message = f"{error.detail}: {request.method} {request.url.path[:200]}"
            if code == 404 and request.method == "POST" and not request.url.path.startswith("/admin"):
                message += ". This server's route for replies is /v1/chat/completions."
            refusal = ApiError(code, HTTPStatus(code).name.lower(), message)
        case RequestValidationError():
            problem = error.errors()[0]
            refusal = ApiError(400, "invalid_value", f"Invalid `{problem['loc'][-1]}`: {problem['msg']}.")
        case _:
            refusal = ApiError(400, "upload_cut_short", "The connection closed before the request was whole.")
    return JSONResponse(refusal.body(), refusal.status, refusal.headers())
