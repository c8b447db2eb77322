"""The server's state as JSON, for the admin routes and the console."""

import asyncio

import msgspec

from sayable_server.adapters.catalog import Catalog
from sayable_server.adapters.index import Adapter
from sayable_server.engine.client import Engine
from sayable_server.gateway import Gateway
from sayable_server.rollout.faults import Fault
from sayable_server.rollout.trial import Trial
from sayable_server.wire import Json


def replicas(gateway: Gateway) -> list[Json]:
    def warm_on(engine: Engine) -> list[str]:
        if not engine.models:
            return []
        loader, routes = gateway.catalog.loaders[engine], gateway.catalog.routes
        return [name for name, route in routes.items() if route.pinned and loader.is_warm(route.digest)]

    return [
        {
            "name": engine.name,
            "up": engine.problem is None,
            "problem": engine.problem,
            "in_flight": engine.in_flight,
            "adapters": warm_on(engine),
        }
        for engine in gateway.fleet.engines
    ]


async def adapters(gateway: Gateway) -> Json:
    catalog = gateway.catalog
    index = await asyncio.to_thread(catalog.store.read)
    listed = [describe(catalog, name, adapter) for name, adapter in sorted(index.adapters.items()) if adapter.live]
    return {"base_model": catalog.fleet.base.id, "adapters": listed}


def describe(catalog: Catalog, name: str, adapter: Adapter) -> Json:
    trial = catalog.trial_of(name, adapter)
    return {
        "name": name,
        "live": adapter.live and adapter.live.number,
        "canary": trial and _canary(trial),
        "versions": [
            {
                "version": version.number,
                "digest": version.digest,
                "rank": version.rank,
                "pushed_at": version.pushed_at,
                "loaded": catalog.is_loaded(version.digest),
            }
            for version in adapter.versions
        ],
        "changes": msgspec.to_builtins(adapter.changes),
    }


def _canary(trial: Trial) -> Json:
    evidence = trial.evidence
    return {
        **msgspec.structs.asdict(trial.canary),
        "conversations": {"canary": len(evidence.canary.faults), "live": len(evidence.live.faults)},
        "faults": [
            {
                "fault": fault.label,
                "canary": evidence.canary.counts[fault],
                "live": evidence.live.counts[fault],
                "to_rollback": round(evidence.to_rollback(fault), 3),
                "cleared": evidence.is_cleared(fault),
            }
            for fault in Fault
        ],
    }
