"""Builds the description. FastAPI knows the routes and their parameters, and the table here says the rest."""

from http import HTTPStatus
from importlib.metadata import version
from typing import NamedTuple

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from sayable_server.adapters.files import CONFIG, PROBES, WEIGHTS
from sayable_server.chat.request import ChatRequest
from sayable_server.logs import ID_PATTERN
from sayable_server.reference import chat, shapes
from sayable_server.wire import Json


class Operation(NamedTuple):
    route: str
    name: str
    summary: str
    answer: type[BaseModel] | None
    refusals: tuple[int, ...] = ()
    about: str = ""


_ADAPTER = "/admin/adapters/{name}"
_CHANGE = (400, 401, 404, 409, 503, 507)
_PUSH = "The files are checked, loaded and put through the gate. Then the name moves, or a canary starts."
# fmt: off
OPERATIONS = {
    "Chat": [
        Operation("post /v1/chat/completions", "chat", "Get a reply that is fit to be spoken", shapes.Completion,
                  (400, 401, 404, 408, 413, 429, 502, 503, 504), chat.ABOUT),
        Operation("get /v1/models", "listModels", "List the base model, adapters and versions", shapes.Models,
                  (401, 503)),
        Operation("get /v1/models/{name}", "getModel", "Check that a model exists", shapes.Model, (401, 404, 503)),
    ],
    "Admin": [
        Operation("get /admin/adapters", "listAdapters", "List adapters, with their canaries' evidence",
                  shapes.Adapters, (401, 503)),
        Operation(f"post {_ADAPTER}/versions", "push", "Push a version", shapes.Pushed,
                  (400, 401, 409, 413, 503, 507), _PUSH),
        Operation(f"post {_ADAPTER}/promote", "promote", "Make the canary, or a stored version, live", shapes.Adapter,
                  _CHANGE),
        Operation(f"post {_ADAPTER}/rollback", "rollback", "End the canary, or go back a version", shapes.Adapter,
                  _CHANGE),
        Operation(f"delete {_ADAPTER}", "remove", "Remove a name and all its versions", shapes.Adapter, _CHANGE),
        Operation(f"delete {_ADAPTER}/versions/{{version}}", "removeVersion", "Remove an old version", shapes.Adapter,
                  _CHANGE),
        Operation("get /admin/replicas", "listReplicas", "List the engine's replicas", shapes.Replicas, (401,)),
    ],
    "Health": [
        Operation("get /healthz", "health", "Check that the gateway runs", shapes.Health),
        Operation("get /readyz", "readiness", "Check that it can serve calls", shapes.Health, (503,)),
        Operation("get /metrics", "metrics", "Get metrics in Prometheus's text format", None),
    ],
}
# fmt: on
# An empty entry means that the key may be left out.
_SECURITY: dict[str, list[Json]] = {"Chat": [{"apiKey": []}, {}], "Admin": [{"adminKey": []}], "Health": []}
_KEYS = {
    "apiKey": {"type": "http", "scheme": "bearer", "description": "`SAYABLE_API_KEY`, where the server has one."},
    "adminKey": {"type": "http", "scheme": "bearer", "description": "`SAYABLE_ADMIN_KEY`, or the file `admin-key`."},
}
_ABOUT = (
    "An OpenAI-compatible server that makes language models fit to listen to. "
    "Routes under `/v1` also answer without that prefix. "
    "Every response has an `X-Request-Id`, which marks that request's lines in the log. "
    f"It is the request's own if that matches `{ID_PATTERN}`."
)
_REQUEST_ID = {"X-Request-Id": {"description": "Names this request in the log.", "schema": {"type": "string"}}}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}
_FILE = {"type": "string", "contentMediaType": "application/octet-stream"}
_UPLOAD = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": {"type": "array", "items": _FILE, "description": f"`{CONFIG}` and `{WEIGHTS}`, under those names."},
        PROBES: _FILE | {"description": "A file of prompts for the gate, in place of the server's."},
    },
}


def describe(api: FastAPI) -> Json:
    known = get_openapi(title=api.title, version=version("sayable"), routes=api.routes)
    paths: Json = {}
    for group, operations in OPERATIONS.items():
        for operation in operations:
            method, path = operation.route.split()
            paths.setdefault(path, {})[method] = known["paths"].get(path, {}).get(method, {}) | {
                "operationId": operation.name,
                "tags": [group],
                "summary": operation.summary,
                "description": operation.about,
                "security": _SECURITY[group],
                "responses": _responses(operation),
            }
    _add_chat(paths["/v1/chat/completions"]["post"])
    upload = {"required": True, "content": {"multipart/form-data": {"schema": _UPLOAD}}}
    paths[f"{_ADAPTER}/versions"]["post"]["requestBody"] = upload
    # FastAPI's other schemas are for its 422, which this server never sends.
    bodies = {name: schema for name, schema in known["components"]["schemas"].items() if name.startswith("Body_")}
    return {
        "openapi": known["openapi"],
        "info": known["info"] | {"description": _ABOUT},
        "servers": [{"url": "."}],
        "tags": [{"name": group} for group in OPERATIONS],
        "paths": paths,
        "components": {"schemas": bodies | _schemas(), "securitySchemes": _KEYS},
    }


def _responses(operation: Operation) -> Json:
    def response(about: str, content: Json, *, retry: bool = False) -> Json:
        return {"description": about, "headers": _REQUEST_ID | (_RETRY_AFTER if retry else {}), "content": content}

    error = _content(shapes.Error)
    answer = _content(operation.answer) if operation.answer else {"text/plain": {"schema": {"type": "string"}}}
    refusals = {
        str(status): response(HTTPStatus(status).phrase, error, retry=status in (429, 503))
        for status in operation.refusals
    }
    return {"200": response("OK", answer), **refusals, "default": response("Any other error", error)}


def _add_chat(operation: Json) -> None:
    operation["parameters"] = chat.HEADERS
    operation["requestBody"] = {"required": True, "content": _content(ChatRequest, example=chat.EXAMPLE)}
    answer = operation["responses"]["200"]
    answer["headers"] |= chat.RESPONSE_HEADERS
    answer["content"] |= _content(shapes.Chunk, "text/event-stream")


def _content(model: type[BaseModel], media: str = "application/json", **more: Json) -> Json:
    return {media: {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}, **more}}


def _schemas() -> Json:
    answers = {operation.answer for group in OPERATIONS.values() for operation in group if operation.answer}
    models: list[type[BaseModel]] = [ChatRequest, shapes.Chunk, shapes.Error, *answers]
    _, bundle = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    schemas: Json = bundle["$defs"]
    for name, about in chat.FIELDS.items():
        schemas["ChatRequest"]["properties"][name]["description"] = about
    return schemas
