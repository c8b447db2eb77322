"""The server's state as JSON, for the admin routes and the console."""

import asyncio

from sayable_server.gateway import Gateway
from sayable_server.wire import Json


def replicas(gateway: Gateway) -> list[Json]:
    engine = gateway.engine
    return [
        {"name": engine.url, "up": engine.problem is None, "problem": engine.problem, "in_flight": 0, "adapters": []}
    ]


async def adapters(gateway: Gateway) -> Json:
    catalog = gateway.catalog
    index = await asyncio.to_thread(catalog.store.read)
    listed = [
        {
            "name": name,
            "live": adapter.live.number,
            "canary": None,
            "changes": [],
            "versions": [
                {
                    "version": version.number,
                    "digest": version.digest,
                    "rank": version.rank,
                    "pushed_at": version.pushed_at,
                    "loaded": catalog.loader.is_loaded(version.digest),
                }
                for version in adapter.versions
            ],
        }
        for name, adapter in sorted(index.adapters.items())
        if adapter.live
    ]
    return {"base_model": catalog.engine.base.id, "adapters": listed}
