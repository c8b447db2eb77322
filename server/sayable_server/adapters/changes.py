"""Changes to a name. Each is logged with its reason, and warms a version before it sends callers there."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import filelock

from sayable_server.adapters.catalog import Catalog
from sayable_server.adapters.index import CHANGES_KEPT, Adapter, Change, Index, Version
from sayable_server.adapters.store import Store
from sayable_server.errors import ApiError

log = logging.getLogger(__name__)

BY_HAND = "By hand."

Edit = Callable[[Adapter], list[Change]]


@contextmanager
def writing(store: Store) -> Iterator[None]:
    try:
        yield
    except filelock.Timeout:
        raise ApiError(409, "store_busy", "Another gateway is still changing the adapters. Try again.") from None
    except OSError as error:
        raise ApiError(507, "store_failed", f"Can't write to {store.root}: {error.strerror}.") from None


async def apply(catalog: Catalog, name: str, edit: Edit) -> tuple[Adapter, list[Change]]:
    """Save and serve an edit. It runs twice: first as a draft, so that no engine is waited for under the lock."""
    store = catalog.store
    draft = await asyncio.to_thread(store.read)
    before = draft.serving()
    _run(edit, draft, name)
    with ExitStack() as kept:
        for route in set(draft.serving()).difference(before):
            kept.enter_context(catalog.using(route))
            try:
                await catalog.load(route)
            except ApiError as error:
                if not error.is_passing:  # A version that brought the engine down must not block its own rollback.
                    raise
        with writing(store):
            async with store.lock():
                index = await asyncio.to_thread(store.read)
                made = _run(edit, index, name)
                await asyncio.to_thread(store.write, index)
                catalog.publish(index)
    for change in made:
        catalog.metrics.changes.labels(name, change.change, change.by).inc()
        subject = name if change.version is None else f"{name}@{change.version}"
        level = logging.WARNING if change.change in ("rolled_back", "refused") else logging.INFO
        log.log(level, "%s: %s. %s", subject, change.change.replace("_", " "), change.reason)
    return index.adapters[name], made


def _run(edit: Edit, index: Index, name: str) -> list[Change]:
    adapter = index.adapters.setdefault(name, Adapter())
    made = edit(adapter)
    adapter.changes = (adapter.changes + made)[-CHANGES_KEPT:]
    return made


async def promote(catalog: Catalog, name: str, number: int | None, reason: str | None = None) -> Adapter:
    """Make a stored version live: by default, the canary."""

    def edit(adapter: Adapter) -> list[Change]:
        version = adapter.on_trial if number is None else _version(adapter, name, number)
        if version is None:
            message = f"{name} has no canary, so say which version to promote, such as {name}@{adapter.last_number}."
            raise ApiError(409, "no_canary", message)
        ended = end_canary(adapter, version)
        if version == adapter.live:
            return ended
        adapter.move_to(version)
        return [*ended, Change("promoted", version.number, "operator", reason or BY_HAND)]

    return await _by_hand(catalog, name, edit)


async def rollback(catalog: Catalog, name: str, reason: str | None = None) -> Adapter:
    """End the canary or, with none, go back to the version that was live before."""

    def edit(adapter: Adapter) -> list[Change]:
        if adapter.canary:
            number, adapter.canary = adapter.canary.version, None
        elif len(adapter.history) > 1:
            number = adapter.history.pop()
        else:
            raise ApiError(409, "no_earlier_version", f"{name} has no earlier version to go back to.")
        return [Change("rolled_back", number, "operator", reason or BY_HAND)]

    return await _by_hand(catalog, name, edit)


async def remove(catalog: Catalog, name: str, number: int | None, reason: str | None = None) -> Adapter:
    """Remove a name, or one of its old versions. The files go once the last reply that uses them has ended."""

    def edit(adapter: Adapter) -> list[Change]:
        if number is None:
            adapter.versions, adapter.history, adapter.canary = [], [], None
        elif (version := _version(adapter, name, number)) in (adapter.live, adapter.on_trial):
            message = f"Callers get {name}@{number}. Roll it back or promote another first, or remove {name} whole."
            raise ApiError(409, "version_is_live", message)
        else:
            adapter.drop(version)
        return [Change("removed", number, "operator", reason or BY_HAND)]

    return await _by_hand(catalog, name, edit)


def end_canary(adapter: Adapter, successor: Version) -> list[Change]:
    """A name has one canary at most, and none once its live version changes."""
    canary, adapter.canary = adapter.canary, None
    if canary is None or canary.version == successor.number:
        return []
    return [Change("rolled_back", canary.version, "operator", f"Version {successor.number} took its place.")]


async def _by_hand(catalog: Catalog, name: str, edit: Edit) -> Adapter:
    def checked(adapter: Adapter) -> list[Change]:
        if not adapter.versions:
            names = ", ".join(known for known in catalog.routes if "@" not in known) or "none"
            raise ApiError(404, "adapter_not_found", f"There is no adapter called {name}. Adapters here: {names}.")
        adapter.bundled = False
        return edit(adapter)

    return (await apply(catalog, name, checked))[0]


def _version(adapter: Adapter, name: str, number: int) -> Version:
    version = adapter.find(number)
    if version is None:
        numbers = ", ".join(str(known.number) for known in adapter.versions)
        raise ApiError(404, "version_not_found", f"{name} has no version {number}. Its versions: {numbers}.")
    return version
