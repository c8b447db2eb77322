"""Runs the gateway, with its engine, until it is told to stop."""

import asyncio
import gc
import logging
import signal
import socket

import uvicorn
import uvloop

from sayable.errors import SayableError
from sayable_server.access import Access
from sayable_server.app import create_app
from sayable_server.engine.client import Engine
from sayable_server.engine.launch import Launch, plan
from sayable_server.engine.process import supervise
from sayable_server.gateway import Gateway
from sayable_server.settings import Settings

log = logging.getLogger(__name__)

DRAIN_SECONDS = 25  # Within the 30 s that Kubernetes allows.
KEEP_ALIVE_SECONDS = 120  # Longer than a caller's turn, so that the next one needs no new connection.


def serve(settings: Settings) -> None:
    settings.check()
    launch = None if settings.upstream else plan(settings)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("sayable_server").setLevel(logging.INFO)
    # uvicorn raises the signal again once the replies have drained. The engine still has to be stopped after that.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    with _listen(settings) as listener:
        uvloop.run(_serve(settings, Access(settings), launch, listener))


def _listen(settings: Settings) -> socket.socket:
    """Take the port first, so that a clash shows before a model is loaded."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise SayableError(
            f"can't listen on {settings.host} port {settings.port}: {reason}. Choose another --port or --host."
        ) from None


async def _serve(settings: Settings, access: Access, launch: Launch | None, listener: socket.socket) -> None:
    if launch is None:
        key = settings.upstream_key.get_secret_value() if settings.upstream_key else None
        engine = Engine(settings.upstream[0], key, settings.model)
    else:
        engine = Engine(launch.url, launch.key, None, managed=True)
    gateway = Gateway(settings, access, engine)
    server = uvicorn.Server(
        uvicorn.Config(
            create_app(gateway),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # A URL's query may hold anything.
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
    )
    jobs = [server.serve([listener]), gateway.run(), _announce(gateway, listener)]
    tasks = [asyncio.create_task(job) for job in (jobs if launch is None else [*jobs, supervise(launch, engine)])]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await engine.close()


async def _announce(gateway: Gateway, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("Listening on %s, and waiting for the engine.", url)
    await gateway.started.wait()
    gc.freeze()  # A full collection would otherwise walk every imported module in the middle of someone's reply.
    log.info("Ready on %s/v1 with %s.", url, ", ".join(name for name in gateway.model_names()[:20] if "@" not in name))
    await asyncio.Future()
