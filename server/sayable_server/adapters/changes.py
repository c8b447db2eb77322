"""What an operator can do to a name. Each change loads and warms a version before it sends callers there."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import BinaryIO

import filelock

from sayable_server.adapters import checks, probe
from sayable_server.adapters.catalog import Catalog, route_to
from sayable_server.adapters.files import NAME, NAME_RULE
from sayable_server.adapters.loader import engine_name
from sayable_server.adapters.store import Adapter, Index, Version
from sayable_server.errors import ApiError
from sayable_server.route import UNKNOWN

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 120


class OperatorOwned(Exception):
    """A bundled adapter gives way to whatever an operator has done with its name."""


@asynccontextmanager
async def _transaction(catalog: Catalog) -> AsyncIterator[Index]:
    """Yields the index to edit. It is saved and served only if the block ends without an error."""
    store = catalog.store
    try:
        async with catalog.changing, store.lock(LOCK_WAIT_SECONDS):
            index = await asyncio.to_thread(store.read)
            try:
                yield index
            finally:
                await asyncio.to_thread(store.clear_incoming)
            await asyncio.to_thread(store.write, index)
            catalog.publish(index)
    except filelock.Timeout:
        raise ApiError(409, "store_busy", "Another gateway is still changing the adapters. Try again.") from None
    except OSError as error:
        raise ApiError(507, "store_failed", f"Can't write to {store.root}: {error.strerror}.") from None


def check_name(catalog: Catalog, name: str) -> None:
    if not NAME.fullmatch(name):
        raise ApiError(400, "invalid_name", NAME_RULE)
    if name in catalog.engine.models or name == UNKNOWN.model:
        raise ApiError(409, "name_taken", f"The name {name} is taken. Choose another.")


async def push(
    catalog: Catalog, name: str, config: BinaryIO, weights: BinaryIO, *, force: bool = False, bundled: bool = False
) -> tuple[Version, bool]:
    """Make these files the name's live version. Returns the version, and whether the name moved."""
    store = catalog.store
    async with _transaction(catalog) as index:
        adapter = index.adapters.setdefault(name, Adapter(bundled=bundled))
        if bundled and not adapter.bundled:
            raise OperatorOwned
        folder = await asyncio.to_thread(store.fresh_incoming)
        checked = await asyncio.to_thread(checks.receive, config, weights, folder, catalog.engine.base, force=force)
        known = next((version for version in adapter.versions if version.digest == checked.digest), None)
        version = known or Version(adapter.last_number + 1, checked.digest, int(time.time()), checked.rank)
        route = route_to(name, version)
        with catalog.loader.using(version.digest):
            await asyncio.to_thread(store.keep_incoming, version.digest)
            await catalog.load(route, retry_now=True)
            if not (known or force):
                await _check_effect(catalog, engine_name(route), fits=checked.fits)
        moved = adapter.live != version
        adapter.move_to(version)
        adapter.bundled = bundled
    return version, moved


async def _check_effect(catalog: Catalog, model: str, *, fits: bool) -> None:
    if await probe.effect(catalog.engine, model) <= (0 if fits else probe.NOISE):
        cause = "It is untrained" if fits else "Its module paths don't match the model, or it is barely trained"
        raise checks.broken(f"The adapter doesn't change the model's output. {cause}. To serve it anyway, use --force.")


async def promote(catalog: Catalog, name: str, number: int) -> Version:
    async with _transaction(catalog) as index:
        adapter = _edit(index, name)
        version = _version(adapter, name, number)
        await catalog.load(route_to(name, version), retry_now=True)
        adapter.move_to(version)
    return version


async def rollback(catalog: Catalog, name: str) -> Version:
    async with _transaction(catalog) as index:
        adapter = _edit(index, name)
        if len(adapter.history) < 2:
            raise ApiError(409, "no_earlier_version", f"{name} has no earlier version to go back to.")
        adapter.history.pop()
        version = _version(adapter, name, adapter.history[-1])
        await catalog.load(route_to(name, version), retry_now=True)
    return version


async def remove(catalog: Catalog, name: str, number: int | None) -> None:
    """Remove a name, or one of its old versions. The files go once the last reply that uses them has ended."""
    async with _transaction(catalog) as index:
        adapter = _edit(index, name)
        if number is None:
            adapter.versions, adapter.history = [], []
        elif (version := _version(adapter, name, number)) == adapter.live:
            message = f"{name}@{number} is live. Roll back or promote another version first, or remove {name} whole."
            raise ApiError(409, "version_is_live", message)
        else:
            adapter.versions.remove(version)
            adapter.history = [earlier for earlier in adapter.history if earlier != number]
    log.info("Removed %s.", name if number is None else f"{name}@{number}")


def _edit(index: Index, name: str) -> Adapter:
    adapter = index.adapters.get(name)
    if adapter is None or not adapter.versions:
        names = ", ".join(known for known, other in index.adapters.items() if other.versions) or "none"
        raise ApiError(404, "adapter_not_found", f"There is no adapter called {name}. Adapters here: {names}.")
    adapter.bundled = False
    return adapter


def _version(adapter: Adapter, name: str, number: int) -> Version:
    version = adapter.find(number)
    if version is None:
        numbers = ", ".join(str(known.number) for known in adapter.versions)
        raise ApiError(404, "version_not_found", f"{name} has no version {number}. Its versions: {numbers}.")
    return version
