"""A running server's admin routes, as `sayable adapters` calls them."""

import asyncio
from collections.abc import Mapping
from typing import Any, BinaryIO

import aiohttp

from sayable.errors import SayableError
from sayable_server.access import ADMIN_KEY_FILE, read_admin_key
from sayable_server.adapters.files import NAME, NAME_RULE
from sayable_server.settings import ClientSettings, load


class Remote:
    def __init__(self, flags: dict[str, Any]) -> None:
        self._settings = load(ClientSettings, flags)
        self._url = self._settings.url or f"http://127.0.0.1:{self._settings.port}"

    def push(self, name: str, files: Mapping[str, tuple[str, BinaryIO]], params: Mapping[str, Any]) -> Any:
        """`files` has each field's file name and content."""
        form = aiohttp.FormData()
        for field, (filename, file) in files.items():
            form.add_field(field, file, filename=filename)
        # The server can then refuse a wrong key or size before the upload starts.
        return self.call("POST", name, "versions", data=form, params=params, expect100=True)

    def call(self, method: str, *path: str, params: Mapping[str, Any] | None = None, **options: Any) -> Any:
        options["params"] = {name: value for name, value in (params or {}).items() if value}
        if path and not NAME.fullmatch(path[0]):
            raise SayableError(NAME_RULE)
        try:
            return asyncio.run(self._request(method, "/".join((f"{self._url}/admin/adapters", *path)), options))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise SayableError(f"no server answers at {self._url}. Start `sayable serve`, or pass --url.") from None
        except (aiohttp.ContentTypeError, ValueError, LookupError, TypeError):
            raise SayableError(f"the server at {self._url} doesn't answer as Sayable does. Check --url.") from None
        except aiohttp.ClientError:
            raise SayableError(
                f"the connection to {self._url} broke. `sayable adapters list` shows whether anything changed."
            ) from None

    async def _request(self, method: str, url: str, options: dict[str, Any]) -> Any:
        headers = {"authorization": f"Bearer {self._key()}"}
        async with (
            aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(sock_connect=10)) as session,
            session.request(method, url, **options) as response,
        ):
            body = await response.json()
        if not response.ok:
            if body["error"]["code"] == "not_found":
                raise SayableError(f"there are no admin routes at {self._url}. Give --url the gateway's root URL.")
            raise SayableError(body["error"]["message"])
        return body

    def _key(self) -> str:
        if self._settings.admin_key:
            return self._settings.admin_key.get_secret_value()
        try:
            return read_admin_key(self._settings.data_dir)
        except FileNotFoundError:
            raise SayableError(
                f"there is no admin key at {self._settings.data_dir / ADMIN_KEY_FILE}. "
                "Pass the server's --data-dir, or set SAYABLE_ADMIN_KEY."
            ) from None
