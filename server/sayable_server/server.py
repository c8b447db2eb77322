"""Runs the gateway, with its engine and its other workers, until it is told to stop."""

import asyncio
import gc
import logging
import resource
import signal
import socket
import sys
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import uvicorn
import uvloop

import sayable
from sayable.errors import SayableError
from sayable_server import logs, workers
from sayable_server.access import Access
from sayable_server.app import create_app
from sayable_server.engine.client import Engine
from sayable_server.engine.launch import Launch, plan
from sayable_server.engine.process import supervise
from sayable_server.errors import ApiError
from sayable_server.gateway import Gateway
from sayable_server.line import LineProtocol
from sayable_server.places import Places
from sayable_server.rollout import probes
from sayable_server.settings import Settings
from sayable_server.upkeep import Upkeep

log = logging.getLogger(__name__)

DRAIN_SECONDS = 25  # Within the 30 s that Kubernetes allows.
KEEP_ALIVE_SECONDS = 120  # Longer than a caller's turn, so that the next one needs no new connection.


def serve(settings: Settings) -> None:
    settings.check()
    try:
        probes.of_server(settings.probes)
    except ApiError as error:
        raise SayableError(f"--probes is wrong: {error}") from None
    launch = None if settings.upstream else plan(settings)
    _prepare_process(settings)
    # uvicorn raises the signal again once the replies have drained. The engine still has to be stopped after that.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    with _listen(settings) as listener:
        uvloop.run(_lead(settings, launch, listener))


def _prepare_process(settings: Settings) -> None:
    logs.configure(settings.log_format, settings.log_level)
    # Or the first callers would wait while the rules compile and the syllable counts load.
    sayable.compile_rules()
    sayable.score("Hello.")
    # While a thread works, as on /metrics, each token waits this long for its turn. The default is 5 ms.
    sys.setswitchinterval(0.0001)
    # Each call takes two sockets, and many systems start a process with room for 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8 * settings.max_concurrency)), hard))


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


async def _lead(settings: Settings, launch: Launch | None, listener: socket.socket) -> None:
    """The first worker serves like the others, and also keeps them and the engine running."""
    first, *others = Places.for_workers(settings.workers, settings.max_concurrency)
    gateway = _gateway(settings, launch, first)
    server = _server(gateway)
    crew = [partial(_follow, settings, launch, listener, places) for places in others]

    async def serve_all() -> None:
        async with workers.running(crew, until=lambda: server.should_exit):
            await server.serve([listener])

    jobs = [serve_all(), _announce(gateway, listener)]
    if launch is not None:
        jobs.append(supervise(launch, gateway.fleet.engines[0], gateway.metrics.restarts))
    await _run(gateway, jobs)


def _follow(settings: Settings, launch: Launch | None, listener: socket.socket, places: Places) -> None:
    async def follow() -> None:
        gateway = _gateway(settings, launch, places)
        server = _server(gateway)

        def drain(*_: object) -> None:
            server.should_exit = True

        workers.when_abandoned(drain)
        signal.signal(signal.SIGTERM, drain)

        async def serve_once_started() -> None:
            while not (gateway.started.is_set() or server.should_exit):  # noqa: ASYNC110 (uvicorn has no event)
                await asyncio.sleep(0.05)
            gc.freeze()
            await server.serve([listener])

        await _run(gateway, [serve_once_started()])

    _prepare_process(settings)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every worker, and the first one speaks for all.
    places.vacate()
    uvloop.run(follow())


def _gateway(settings: Settings, launch: Launch | None, places: Places) -> Gateway:
    try:
        access = Access(settings)
    except OSError as error:
        raise SayableError(
            f"can't keep the admin key in {settings.data_dir}: {error.strerror}. "
            "Give --data-dir or SAYABLE_DATA_DIR a folder that this user can write to."
        ) from None
    if launch is None:
        key = settings.upstream_key.get_secret_value() if settings.upstream_key else None
        engines = [Engine(url, key, settings) for url in settings.upstream]
    else:
        engines = [Engine(launch.url, launch.key, settings, launch)]
    return Gateway(settings, access, engines, places)


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if running := len(self.server_state.tasks):
            log.info("Stopping once %s running requests have ended, or in %s s.", running, DRAIN_SECONDS)
        await super().shutdown(sockets)


def _server(gateway: Gateway) -> uvicorn.Server:
    return _Server(
        uvicorn.Config(
            create_app(gateway),
            http=LineProtocol,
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


async def _run(gateway: Gateway, jobs: list[Coroutine[Any, Any, None]]) -> None:
    """Until one of the jobs ends."""
    tasks = [asyncio.create_task(job) for job in (*jobs, Upkeep(gateway).run())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for engine in gateway.fleet.engines:
            engine.close()


async def _announce(gateway: Gateway, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("Listening on %s, and waiting for the engine.", url)
    await gateway.started.wait()
    gc.freeze()  # A full collection would otherwise walk every imported module in the middle of someone's reply.
    names = ", ".join(name for name in gateway.model_names()[:20] if "@" not in name)
    log.info("Ready on %s/v1 with %s. The console is at %s/", url, names, url)
    await asyncio.Future()
