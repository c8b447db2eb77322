"""Who may call: the two keys, and the guard that keeps web pages away from a server with no key."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from sayable.errors import SayableError
from sayable_server.errors import ApiError
from sayable_server.settings import Settings, bare, fits_a_header, is_loopback
from sayable_server.wire import Headers

ADMIN_KEY_FILE = "admin-key"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._api_key = settings.api_key.get_secret_value() if settings.api_key else None
        self._admin_key = settings.admin_key.get_secret_value() if settings.admin_key else _made_key(settings.data_dir)
        self._only_local = not (settings.api_key or settings.allow_no_key)

    def check_origin(self, headers: Headers) -> None:
        """Any site that the operator visits can post to loopback, or point a name of its own at 127.0.0.1."""
        if not self._only_local:
            return
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if not _names_loopback(host) or (origin is not None and origin.partition("://")[2] != host):
            raise ApiError(
                403,
                "not_local",
                "This server has no API key, so it answers only local programs that call it as localhost or "
                "127.0.0.1. To reach it from a web page, a tunnel or a proxy, set SAYABLE_API_KEY.",
            )

    def check_caller(self, headers: Headers) -> None:
        if self._api_key is not None and not bears(headers.get("authorization", ""), self._api_key):
            raise ApiError(401, "invalid_api_key", "Send this server's API key as `Authorization: Bearer KEY`.")

    def check_admin(self, headers: Headers) -> None:
        if not bears(headers.get("authorization", ""), self._admin_key):
            raise ApiError(
                401,
                "invalid_admin_key",
                "The admin key is missing or wrong. Set SAYABLE_ADMIN_KEY, or pass the server's --data-dir.",
            )


def bears(authorization: str, key: str) -> bool:
    scheme, _, token = authorization.partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(errors="replace"), key.encode())


def private(path: str, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def read_admin_key(data_dir: Path) -> str:
    path = data_dir / ADMIN_KEY_FILE
    key = bare(path.read_text(encoding="utf-8", errors="replace"))
    if not (key and fits_a_header(key)):
        raise SayableError(
            f"{path} must hold one line of ASCII. Save it as UTF-8, or delete it so that the server makes a new key."
        )
    return key


def _made_key(data_dir: Path) -> str:
    path = data_dir / ADMIN_KEY_FILE
    if not path.exists():
        data_dir.mkdir(parents=True, exist_ok=True)
        # The temporary file has mode 0600. A link appears whole or not at all, and never replaces another gateway's.
        with tempfile.NamedTemporaryFile("w", dir=data_dir) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(32), file=draft, flush=True)
            path.hardlink_to(draft.name)
    return read_admin_key(data_dir)


@lru_cache(maxsize=16)
def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
