"""The names that this gateway serves, kept in step with the store and the replicas."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import filelock

from sayable_server.adapters.index import FORMAT, Adapter, Index
from sayable_server.adapters.loader import Loader
from sayable_server.adapters.store import Store
from sayable_server.engine.failures import unavailable
from sayable_server.engine.fleet import Fleet
from sayable_server.errors import ApiError
from sayable_server.metrics import Metrics
from sayable_server.rollout.trial import Trial
from sayable_server.route import Route

log = logging.getLogger(__name__)

FOLLOW_SECONDS = 1  # How long a version that another gateway has made live may take to warm, before callers wait on it.
STRAGGLER_SECONDS = 5  # How long one slow replica may hold up a change. It gets the version's traffic when it is ready.


class Catalog:
    def __init__(self, store: Store, fleet: Fleet, metrics: Metrics) -> None:
        self.store = store
        self.fleet = fleet
        self.metrics = metrics
        self.loaders = {engine: Loader(engine, store, metrics) for engine in fleet.engines}
        self.pushing = asyncio.Lock()
        self.routes: dict[str, Route] = {}
        self.trials: dict[str, Trial] = {}
        self.damage: ApiError | None = None
        self.index = Index(FORMAT, {})
        self._loads: set[asyncio.Task[ApiError | None]] = set()

    def publish(self, index: Index) -> None:
        """From now on, new requests follow this index. Running ones stay on the version that they started with."""
        live = {name: adapter.live.route(name) for name, adapter in index.adapters.items() if adapter.live}
        for name, route in live.items():
            if self.routes.get(name) != route:
                log.info("%s now serves version %s.", name, route.version)
        for route in index.serving():
            self.metrics.expect_adapter(route)
        for loader in self.loaders.values():
            loader.serving, loader.stored = index.serving(), index.digests()
        self.index = index
        self.trials = {name: trial for name, each in index.adapters.items() if (trial := self.trial_of(name, each))}
        self.routes = live | {
            f"{name}@{version.number}": version.route(name, pinned=True)
            for name, adapter in index.adapters.items()
            for version in adapter.versions
        }

    def trial_of(self, name: str, adapter: Adapter) -> Trial | None:
        if not (adapter.canary and adapter.on_trial):
            return None
        if name in self.trials and self.trials[name].canary == adapter.canary:
            return self.trials[name]
        return Trial(adapter.canary, adapter.on_trial.route(name), self.store.evidence_folder(name, adapter.canary))

    def is_loaded(self, digest: str) -> bool:
        return any(loader.is_warm(digest) for loader in self.loaders.values())

    def has_failed(self, digest: str) -> bool:
        return not self.is_loaded(digest) and any(loader.has_failed(digest) for loader in self.loaders.values())

    @contextmanager
    def using(self, route: Route) -> Iterator[None]:
        """Keep a version on every replica."""
        with ExitStack() as stack:
            for loader in self.loaders.values():
                stack.enter_context(loader.using(route))
            yield

    async def load(self, route: Route) -> Loader:
        """Warm a version on every replica that is up, and return one that has it. A refusal by any of them counts."""
        loaders = [loader for loader in self.loaders.values() if loader.is_usable]
        loads = [asyncio.create_task(loader.try_to_load(route, retry_now=True)) for loader in loaders]
        for load in loads:  # They go on if this is cancelled.
            self._loads.add(load)
            load.add_done_callback(self._loads.discard)
        for finished in asyncio.as_completed(loads):
            if await finished is None:
                await asyncio.wait(loads, timeout=STRAGGLER_SECONDS)
                break
        results = {loader: load.result() for loader, load in zip(loaders, loads, strict=True) if load.done()}
        for error in results.values():
            if error is not None and not error.is_passing:
                raise error
        warm = [loader for loader, error in results.items() if error is None]
        if not warm:
            raise unavailable(self.fleet.problem or "could not load the adapter just now")
        return min(warm, key=lambda loader: loader.engine.in_flight)

    async def follow(self) -> None:
        """Catch up with what other gateways have changed."""
        known = self.index
        index = await self._read()
        if index == known:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(FOLLOW_SECONDS):
                new = set(index.serving()) - set(known.serving())
                await asyncio.gather(*map(self.load, new), return_exceptions=True)  # The loaders log what fails.
        if self.index is known:  # Or else this gateway has made a later change meanwhile.
            self.publish(index)

    async def _read(self) -> Index:
        try:
            index = await asyncio.to_thread(self.store.read)
        except ApiError as damage:
            if self.damage is None:
                log.error("%s Until then, adapters can't be changed.", damage.message)
            self.damage = damage
            return self.index
        self.damage = None
        return index

    async def renew_leases(self) -> None:
        held = {digest for loader in self.loaders.values() for digest in loader.held}
        await asyncio.to_thread(self.store.renew_leases, held)

    async def sweep(self) -> None:
        with suppress(filelock.Timeout, OSError, ApiError):  # The next round tries again.
            garbage = await asyncio.to_thread(self.store.garbage, self.index)
            if garbage and self.damage is None:
                async with self.store.lock(wait_seconds=0):
                    await asyncio.to_thread(self.store.sweep)
