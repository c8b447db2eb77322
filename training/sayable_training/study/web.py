"""The study over HTTP: the page, its API, and who may call it."""

import asyncio
import hmac
import ipaddress
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import msgspec
from aiohttp import web

from sayable.errors import SayableError
from sayable_training.study.judgment import CRITERIA
from sayable_training.study.trials import Answer, Refusal, Study

_PAGE = Path(__file__).with_name("page")
_THEME = Path(__file__).parent.with_name("theme.css")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_MAX_BODY_BYTES = 64 * 1024
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; media-src blob:; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Body = TypeVar("Body")


class _Rater(msgspec.Struct):
    rater: str


def is_local(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def make_app(study: Study, key: str | None) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            _check_access(request, key)
            response = await handler(request)
        except Refusal as refusal:
            response = web.json_response({"error": str(refusal)}, status=refusal.status)
        response.headers.update(_HEADERS)
        return response

    async def describe(request: web.Request) -> web.Response:
        criteria = {name: list(options) for name, options in CRITERIA.items() if study.design.ratings}
        return web.json_response({"modes": study.design.modes, "criteria": criteria})

    async def find_rater(request: web.Request) -> web.Response:
        name, is_known = study.find_rater((await _body(request, _Rater)).rater)
        return web.json_response({"rater": name, "known": is_known})

    async def next_trial(request: web.Request) -> web.Response:
        return web.json_response(await study.next_trial((await _body(request, _Rater)).rater))

    async def clip(request: web.Request) -> web.Response:
        # Not sent as a file, whose date and tag would let a clip be recognised in another trial.
        body = await study.clip(request.match_info["ticket"], int(request.match_info["number"]))
        return web.Response(body=body, content_type="audio/wav")

    async def submit(request: web.Request) -> web.Response:
        await study.submit(request.match_info["ticket"], await _body(request, Answer))
        return web.json_response({"saved": True})

    app = web.Application(middlewares=[guard], client_max_size=_MAX_BODY_BYTES)
    app.router.add_get("/api/study", describe)
    app.router.add_post("/api/raters", find_rater)
    app.router.add_post("/api/trials", next_trial)
    app.router.add_get("/api/trials/{ticket}/clips/{number:[0-2]}", clip, allow_head=False)
    app.router.add_post("/api/trials/{ticket}", submit)
    for file in (*_PAGE.iterdir(), _THEME):
        if file.suffix in _TYPES:
            app.router.add_get("/" + file.name.removesuffix("index.html"), _sender(file))
    return app


async def serve(app: web.Application, host: str, port: int, announce: Callable[[int], None]) -> None:
    """Until Ctrl-C or SIGTERM. `announce` gets the port."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, OverflowError) as error:
            raise SayableError(f"can't listen on {host}, port {port} ({error}). Change --host or --port.") from error
        stop = asyncio.Event()
        with suppress(NotImplementedError):  # on Windows
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        announce(runner.addresses[0][1])
        await stop.wait()
    finally:
        await runner.cleanup()


def _check_access(request: web.Request, key: str | None) -> None:
    is_api = request.path.startswith("/api/")
    if key:
        # A header, not a cookie: a browser adds nothing by itself that another site could ride on.
        given = unquote(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if is_api and not hmac.compare_digest(given.encode(errors="replace"), key.encode(errors="replace")):
            raise Refusal(401, "That access key isn't right. Ask the study's owner for it.")
        return
    # Any site that a rater visits can send requests to loopback, or point a name of its own at 127.0.0.1.
    name = request.host if request.host.endswith("]") else request.host.rsplit(":", 1)[0]
    own = f"http://{request.host}"
    is_foreign = request.headers.get("Origin", own) != own
    is_embedded = is_api and request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if not is_local(name.strip("[]").lower()) or is_foreign or is_embedded:
        raise Refusal(403, "This study has no access key, so it answers only its own page, opened as localhost.")


async def _body(request: web.Request, kind: type[Body]) -> Body:
    if request.content_type != "application/json":  # which a form on another site can't send
        raise Refusal(415, "Send JSON, with Content-Type: application/json.")
    try:
        return msgspec.json.decode(await request.read(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(400, f"The request can't be read: {error}.") from None


def _sender(file: Path) -> Handler:
    body = file.read_bytes()

    async def send(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=_TYPES[file.suffix], charset="utf-8")

    return send
