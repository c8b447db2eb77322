"""The running server's state: its engine, its adapters, and which of them a model name means."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext

import aiohttp

from sayable_server.access import Access
from sayable_server.adapters import bundled
from sayable_server.adapters.base_model import short_name
from sayable_server.adapters.catalog import Catalog
from sayable_server.adapters.loader import engine_name
from sayable_server.adapters.store import Store
from sayable_server.chat.exchange import Exchange, Observer
from sayable_server.engine.client import Engine
from sayable_server.engine.failures import unavailable
from sayable_server.errors import ApiError, unexpected
from sayable_server.metrics import Metrics
from sayable_server.route import Route
from sayable_server.settings import Settings
from sayable_server.wire import Json

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
DOWN_TICK_SECONDS = 0.2
ADAPTER_PATIENCE_SECONDS = 30


class Gateway:
    def __init__(self, settings: Settings, access: Access, engine: Engine) -> None:
        self.settings = settings
        self.access = access
        self.engine = engine
        self.metrics = Metrics()
        self.metrics.engine_up.set_function(lambda: engine.problem is None)
        self.observers: list[Observer] = [self.metrics.record]
        self.jobs: list[Callable[[], Awaitable[None]]] = []
        self.started = asyncio.Event()
        self._catalog: Catalog | None = None
        self._has_offered = False
        self._told_of_seeds = False

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            raise unavailable(self.engine.problem or "is starting")
        return self._catalog

    def require_ready(self) -> None:
        self.engine.require_up()
        if not self.started.is_set():
            raise unavailable("is loading its adapters")

    def route(self, model: str) -> Route:
        if model in self.engine.models:
            return Route(model)
        if route := self.catalog.routes.get(model):
            return route
        self.require_ready()
        if self.catalog.damage is not None:
            raise ApiError(503, "store_damaged", "The adapter store can't be read. The server's log says why.")
        names = ", ".join([name for name in self.model_names() if "@" not in name][:20])
        raise ApiError(404, "model_not_found", f"The model `{model}` does not exist. Models here: {names}.", "model")

    def model_names(self) -> list[str]:
        routes, loader = self.catalog.routes, self.catalog.loader
        usable = [name for name, route in routes.items() if route.digest and not loader.has_failed(route.digest)]
        return [*self.engine.models, *sorted(usable)]

    def report(self, exchange: Exchange) -> None:
        for observe in self.observers:
            try:
                observe(exchange)
            except Exception as error:
                unexpected(error)

    def using(self, route: Route) -> AbstractContextManager[None]:
        return nullcontext() if route.digest is None else self.catalog.loader.using(route.digest, pinned=route.pinned)

    async def chat(self, route: Route, fields: Json) -> aiohttp.ClientResponse:
        """Start a completion on a route that the caller is `using`."""
        fields["model"] = engine_name(route)
        if "seed" in fields and self._drops_seeds():
            del fields["seed"]
        if route.digest is None:
            return await self.engine.chat(fields)
        await self._load(route, route.digest)
        try:
            return await self.engine.chat(fields)
        except ApiError as error:
            if error.status != 404:
                raise
        # The engine restarted between two checks, or another gateway unloaded this version.
        self.catalog.loader.forget(route.digest)
        await self._load(route, route.digest)
        return await self.engine.chat(fields)

    async def _load(self, route: Route, digest: str) -> None:
        try:
            await self.catalog.loader.ensure(route, digest)
        except ApiError as error:
            if error.status == 503:
                raise
            raise ApiError(503, "adapter_unavailable", f"{route} can't be loaded. The server's log says why.") from None

    def _drops_seeds(self) -> bool:
        if self.settings.seeds != "auto":
            return self.settings.seeds == "drop"
        if self.engine.is_vllm_on_cpu and not self._told_of_seeds:
            self._told_of_seeds = True
            log.warning("Ignoring `seed` in requests, because it can crash vLLM's CPU build. See --seeds.")
        return self.engine.is_vllm_on_cpu

    async def run(self) -> None:
        await asyncio.gather(self._watch(), *(job() for job in self.jobs))

    async def _watch(self) -> None:
        """Watch the engine and the store until cancelled. Three loops, so that a slow load holds up nothing else."""
        await self._check_engine()
        while self._catalog is None:
            await asyncio.sleep(DOWN_TICK_SECONDS)
            await self._check_engine()
        # An engine that hangs on an adapter can still serve its base model.
        asyncio.get_running_loop().call_later(ADAPTER_PATIENCE_SECONDS, self.started.set)
        await asyncio.gather(*map(self._repeat, (self._check_engine, self._keep_adapters, self._renew_leases)))

    async def _check_engine(self) -> None:
        await self.engine.check()
        if self.engine.problem is None:
            # Each base model has its own store, so that an engine never gets another model's adapters.
            base = self.engine.base
            root = self.settings.data_dir / "adapters" / short_name(base.root or base.id)
            if self._catalog is None or self._catalog.store.root != root:
                self._catalog, self._has_offered = Catalog(Store(root), self.engine, self.metrics), False
                self.metrics.series(Route(base.id))

    async def _keep_adapters(self) -> None:
        await self.catalog.sync()
        if not self._has_offered and self.engine.problem is None:
            await bundled.offer(self.catalog)
            self._has_offered = self.engine.problem is None
            self.started.set()

    async def _renew_leases(self) -> None:
        await asyncio.to_thread(self.catalog.store.renew_leases, self.catalog.loader.held)

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await step()
            except Exception as error:  # Calls in progress matter more than one missed round.
                unexpected(error)
            await asyncio.sleep(TICK_SECONDS if self.engine.problem is None else DOWN_TICK_SECONDS)
