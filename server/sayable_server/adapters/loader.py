"""Which adapter versions one engine holds, and who is still using them."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic

from sayable_server.adapters import probe
from sayable_server.adapters.store import Store
from sayable_server.engine.client import ADAPTER_PREFIX, Engine
from sayable_server.errors import ApiError
from sayable_server.metrics import Metrics
from sayable_server.route import Route

log = logging.getLogger(__name__)

LINGER_SECONDS = 3  # Long enough for other gateways on this engine to see that a name has moved.
PINNED_LINGER_SECONDS = 300  # A caller who asks for an old version by number will be back for its next turn.
RETRY_SECONDS = 15


@dataclass
class _Slot:
    loaded_at: float | None = None
    users: int = 0
    keep_until: float = 0.0
    failure: ApiError | None = None
    retry_at: float = 0.0
    busy: asyncio.Lock = field(default_factory=asyncio.Lock)


def engine_name(route: Route) -> str:
    """vLLM keys its prefix cache by name, so a name must never stand for other weights."""
    return route.model if route.digest is None else ADAPTER_PREFIX + route.digest


class Loader:
    def __init__(self, engine: Engine, store: Store, metrics: Metrics) -> None:
        self._engine = engine
        self._store = store
        self._metrics = metrics
        self._slots: dict[str, _Slot] = defaultdict(_Slot)

    @property
    def held(self) -> list[str]:
        return list(self._slots)

    def is_loaded(self, digest: str) -> bool:
        return digest in self._slots and self._slots[digest].loaded_at is not None

    def has_failed(self, digest: str) -> bool:
        return digest in self._slots and self._slots[digest].failure is not None

    @contextmanager
    def using(self, digest: str, *, pinned: bool = False) -> Iterator[None]:
        """Keep a version from being unloaded, and its files from being deleted."""
        slot = self._slots[digest]
        slot.users += 1
        try:
            yield
        finally:
            slot.users -= 1
            slot.keep_until = max(slot.keep_until, monotonic() + (PINNED_LINGER_SECONDS if pinned else LINGER_SECONDS))

    async def ensure(self, route: Route, digest: str, *, retry_now: bool = False) -> None:
        """Load and warm a version, unless the engine has it. The caller is `using` it."""
        slot = self._slots[digest]
        if slot.loaded_at is not None:
            return
        async with slot.busy:
            if slot.failure is not None and monotonic() < slot.retry_at and not retry_now:
                raise slot.failure.with_traceback(None)
            if slot.loaded_at is None:
                await self._load(route, digest, slot)

    async def _load(self, route: Route, digest: str, slot: _Slot) -> None:
        started_at = monotonic()
        try:
            await self._engine.load(engine_name(route), self._store.folder(digest))
            await probe.warm(self._engine, engine_name(route))
        except ApiError as error:
            self._metrics.loads.labels(route.model, route.version, "failed").inc()
            if error.status != 503:
                if slot.failure is None:
                    log.warning("%s could not be loaded. %s", route, error.message)
                slot.failure, slot.retry_at = error, monotonic() + RETRY_SECONDS
            raise
        slot.loaded_at, slot.failure = monotonic(), None
        self._metrics.loads.labels(route.model, route.version, "loaded").inc()
        self._metrics.load_time.labels(route.model, route.version).observe(slot.loaded_at - started_at)

    def forget(self, digest: str) -> None:
        """The engine turned out not to have it."""
        self._slots[digest].loaded_at = None

    def notice_losses(self) -> None:
        """An engine that restarts forgets its adapters."""
        for digest, slot in self._slots.items():
            listed_since = slot.loaded_at is not None and slot.loaded_at < self._engine.listed_at
            if listed_since and ADAPTER_PREFIX + digest not in self._engine.adapters:
                slot.loaded_at = None

    async def release(self, live: set[str], stored: set[str]) -> None:
        """Unload the versions that no name points at, once their last reply has ended."""
        for digest, slot in list(self._slots.items()):
            lingers = monotonic() < slot.keep_until and digest in stored
            if digest in live or slot.users or lingers:
                continue
            async with slot.busy:
                slot.loaded_at = None
                if slot.failure is None or ADAPTER_PREFIX + digest in self._engine.adapters:
                    await self._engine.unload(ADAPTER_PREFIX + digest)
            if not slot.users:
                del self._slots[digest]
