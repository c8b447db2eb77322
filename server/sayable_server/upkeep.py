"""What a gateway does between requests: check its replicas, follow the store, and settle canaries."""

import asyncio
from collections.abc import Callable
from functools import partial
from time import monotonic

from sayable_server.adapters import bundled
from sayable_server.adapters.catalog import Catalog
from sayable_server.engine.client import Engine
from sayable_server.errors import unexpected
from sayable_server.gateway import Gateway, Job
from sayable_server.rollout import canaries

TICK_SECONDS = 0.5
CHECK_SECONDS = 1.0
DOWN_CHECK_SECONDS = 0.2
SWEEP_SECONDS = 3
ADAPTER_PATIENCE_SECONDS = 30


class Upkeep:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._has_store = asyncio.Event()
        self._offered_to: Catalog | None = None

    async def run(self) -> None:
        """Each duty has a loop of its own, so that a slow load or a silent replica holds up no other."""
        gateway = self._gateway
        async with asyncio.TaskGroup() as group:
            for job in gateway.jobs:
                group.create_task(job())
            for engine in gateway.fleet.engines:
                group.create_task(self._keep_checking(engine))
            await self._has_store.wait()
            # An engine that hangs on an adapter can still serve its base model.
            asyncio.get_running_loop().call_later(ADAPTER_PATIENCE_SECONDS, gateway.started.set)
            duties: list[Job] = [
                self._start_catalog,
                lambda: gateway.catalog.follow(),
                lambda: gateway.catalog.renew_leases(),
                lambda: canaries.settle(gateway.catalog),
                *(partial(self._reconcile, engine) for engine in gateway.fleet.engines),
            ]
            for duty in duties:
                group.create_task(repeat(duty))
            group.create_task(repeat(self._sweep, lambda: SWEEP_SECONDS))

    async def _keep_checking(self, engine: Engine) -> None:
        async def check() -> None:
            await self._gateway.fleet.check(engine)
            if self._gateway.fleet.up:
                self._gateway.open_store()
                self._has_store.set()

        await repeat(check, lambda: CHECK_SECONDS if engine.problem is None else DOWN_CHECK_SECONDS)

    async def _start_catalog(self) -> None:
        gateway, catalog = self._gateway, self._gateway.catalog
        if self._offered_to is not catalog and gateway.fleet.up:
            await catalog.follow()
            await asyncio.gather(*map(catalog.load, catalog.index.serving()), return_exceptions=True)
            await bundled.offer(catalog, gateway.settings.keep_versions)
            self._offered_to = catalog if gateway.fleet.up else None
            gateway.started.set()

    async def _sweep(self) -> None:
        self._gateway.metrics.drop_removed_versions(monotonic())
        await self._gateway.catalog.sweep()

    async def _reconcile(self, engine: Engine) -> None:
        await self._gateway.catalog.loaders[engine].reconcile()


async def repeat(step: Job, seconds: Callable[[], float] = lambda: TICK_SECONDS) -> None:
    while True:
        try:
            await step()
        except Exception as error:  # Calls in progress matter more than one missed round.
            unexpected(error)
        await asyncio.sleep(seconds())
