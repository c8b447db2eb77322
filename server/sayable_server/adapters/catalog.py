"""The names that this gateway serves, kept in step with the store and the engine."""

import asyncio
import logging
from contextlib import suppress

import filelock

from sayable_server.adapters.loader import Loader
from sayable_server.adapters.store import FORMAT, Index, Store, Version
from sayable_server.engine.client import Engine
from sayable_server.errors import ApiError
from sayable_server.metrics import Metrics
from sayable_server.route import Route

log = logging.getLogger(__name__)


def route_to(name: str, version: Version, *, pinned: bool = False) -> Route:
    return Route(name, str(version.number), version.digest, pinned)


class Catalog:
    def __init__(self, store: Store, engine: Engine, metrics: Metrics) -> None:
        self.store = store
        self.engine = engine
        self.loader = Loader(engine, store, metrics)
        self.changing = asyncio.Lock()
        self.routes: dict[str, Route] = {}
        self.damage: ApiError | None = None
        self._index = Index(FORMAT, {})
        self._metrics = metrics
        metrics.live_version.clear()

    def publish(self, index: Index) -> None:
        """From now on, new requests follow this index. Running ones stay on the version that they started with."""
        if index == self._index:
            return
        live = _live_routes(index)
        self._metrics.live_version.clear()
        for name, route in live.items():
            self._metrics.live_version.labels(name).set(int(route.version))
            self._metrics.series(route)
            if self.routes.get(name) != route:
                log.info("%s now serves version %s.", name, route.version)
        self._index = index
        self.routes = live | {
            f"{name}@{version.number}": route_to(name, version, pinned=True)
            for name, adapter in index.adapters.items()
            for version in adapter.versions
        }

    async def load(self, route: Route, *, retry_now: bool = False) -> None:
        if route.digest is not None:
            with self.loader.using(route.digest):
                await self.loader.ensure(route, route.digest, retry_now=retry_now)

    async def sync(self) -> None:
        """Catch up with other gateways and with an engine that restarted, then let go of what has drained."""
        self.loader.notice_losses()
        if self.changing.locked() or self.engine.problem is not None:
            return
        async with self.changing:
            index = await self._read()
            if not self.routes:
                self.publish(index)  # With no older version to serve meanwhile, callers wait for the load.
            live = _live_routes(index).values()
            for route in live:
                with suppress(ApiError):  # The loader has logged it, and callers of that name are told.
                    await self.load(route)
            self.publish(index)
            with suppress(ApiError):
                await self.loader.release({route.digest for route in live if route.digest}, index.digests())
            if self.damage is None:
                await self._sweep(index)

    async def _read(self) -> Index:
        try:
            index = await asyncio.to_thread(self.store.read)
        except ApiError as damage:
            if self.damage is None:
                log.error("%s Until then, adapters can't be changed.", damage.message)
            self.damage = damage
            return self._index
        self.damage = None
        return index

    async def _sweep(self, index: Index) -> None:
        with suppress(filelock.Timeout, OSError, ApiError):  # The next round tries again.
            if await asyncio.to_thread(self.store.garbage, index):
                async with self.store.lock(wait_seconds=0):
                    await asyncio.to_thread(self.store.sweep)


def _live_routes(index: Index) -> dict[str, Route]:
    return {name: route_to(name, adapter.live) for name, adapter in index.adapters.items() if adapter.live}
