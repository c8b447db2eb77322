"""The engine's failures, as the caller should see them."""

import re
from typing import Any

from sayable_server.errors import ApiError

_TOO_LONG = re.compile(r"context (length|size|window)|maximum model length|max_model_len", re.IGNORECASE)
_NO_TOOL_PARSER = (
    ". The engine has no tool parser for this model. Give `sayable serve` the flags after `--`, "
    "or serve a model that can call tools."
)


def unavailable(reason: str) -> ApiError:
    return ApiError(503, "engine_unavailable", f"The engine {reason}.")


def broken_reply(what: str) -> ApiError:
    return ApiError(502, "engine_error", f"The engine {what}.")


def reported(body: Any, status: int | None = None) -> ApiError:
    """An error that the engine sent, as a response or in a stream. Servers differ in how they wrap one."""
    error = (body.get("error") or body.get("detail") or body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    message = str(fields.get("message") or "The engine gave no reason.")[:2000]
    code, param = fields.get("code"), fields.get("param")
    status = status or (code if isinstance(code, int) else 502)
    param = param if isinstance(param, str) else None

    if status in (401, 403):
        # The caller's key is fine, and the engine's message may quote part of ours.
        return ApiError(502, "engine_refused_key", "The engine refused this server's key. Check SAYABLE_UPSTREAM_KEY.")
    if not 400 <= status < 500:
        if status == 503:
            return ApiError(503, "engine_unavailable", message)
        return ApiError(502, "engine_error", f"The engine failed: {message}")
    if "--tool-call-parser" in message:
        return ApiError(400, "tools_unavailable", message + _NO_TOOL_PARSER, "tools")
    if status == 400 and _TOO_LONG.search(message):
        return ApiError(400, "context_length_exceeded", message, "messages")
    return ApiError(
        400 if status == 422 else status, code if isinstance(code, str) else "engine_refused", message, param
    )
