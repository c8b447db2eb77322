"""The log, as text or as JSON lines, and the request id that ties its lines to a response."""

import logging
import random
import re
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from starlette.types import Message, Send

from sayable_server.wire import Headers, Json, encode

ID_HEADER = "x-request-id"
ID_PATTERN = "[A-Za-z0-9_.:=-]{1,128}"
_is_id = re.compile(ID_PATTERN).fullmatch
_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def configure(style: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines() if style == "json" else _Text())
    logging.basicConfig(level=logging.ERROR if level == "error" else logging.WARNING, handlers=[handler])
    logging.getLogger("sayable_server").setLevel(level.upper())
    logging.captureWarnings(True)
    # No line shows these, and each request leaves a line. The Logging HOWTO names all four.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging.raiseExceptions = False  # Or a failed write would print the exception that was being logged, in full.


def begin_request(headers: Headers) -> None:
    """Give the rest of this task an id: the caller's own, if it is a plain token, or else a new one."""
    given = headers.get(ID_HEADER, "")
    _request_id.set(given if _is_id(given) else f"req_{random.getrandbits(96):024x}")


def id_header() -> tuple[bytes, bytes]:
    return ID_HEADER.encode(), (_request_id.get() or "").encode()


def with_id(send: Send) -> Send:
    """A `send` that adds the id to its response. Chat adds the header itself, so that no token passes through here."""

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], id_header()]
        await send(message)

    return sending


def _fields(record: logging.LogRecord) -> Json:
    """The request's id, and whatever was logged with `extra={"fields": {...}}`."""
    fields = {"request_id": _request_id.get(), **getattr(record, "fields", {})}
    return {name: value for name, value in fields.items() if value is not None}


def _message(record: logging.LogRecord) -> str:
    message = record.getMessage().strip().encode(errors="replace").decode()  # A file's name may not be UTF-8.
    error = record.exc_info[1] if record.exc_info else None
    if error is None:
        return message
    # An exception is logged by its type and place alone, since its message can hold a caller's words.
    return f"{message}\n{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        pairs = "".join(f" {name}={value}" for name, value in _fields(record).items())
        first, newline, rest = _message(record).partition("\n")
        return f"{self.formatTime(record)} {record.levelname} {first}{pairs}{newline}{rest}"


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
        }
        return encode(line | _fields(record)).decode()
