"""Errors in OpenAI's shape."""

import logging
from typing import Any

log = logging.getLogger(__name__)


class ApiError(Exception):
    """A refusal or failure to send to the client. Its message may quote the caller, so it is never logged for chat."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.param = param

    @property
    def is_passing(self) -> bool:
        """The same request may work in a moment."""
        return self.status in (429, 503)

    @property
    def is_the_servers(self) -> bool:
        """Nothing says that the request itself is wrong."""
        return self.is_passing or self.status >= 500

    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}

    def headers(self) -> dict[str, str]:
        if self.status == 401:
            return {"www-authenticate": "Bearer"}
        return {"retry-after": "1"} if self.is_passing else {}


def unexpected(error: Exception) -> ApiError:
    """Log a bug. The log gets its type and place, and never its message."""
    log.error("Unexpected error.", exc_info=error)
    return ApiError(500, "internal_error", "The server failed unexpectedly. Its log says where.")
