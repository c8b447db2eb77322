"""Which adapter versions one replica holds, and who is still using them."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, TypeVar

from sayable_server.adapters import effect
from sayable_server.adapters.base_model import family
from sayable_server.adapters.blank import BLANK
from sayable_server.adapters.store import Store
from sayable_server.engine.client import ADAPTER_PREFIX, Engine
from sayable_server.errors import ApiError
from sayable_server.metrics import Metrics
from sayable_server.route import Route
from sayable_server.wire import Json

log = logging.getLogger(__name__)

LINGER_SECONDS = 3  # Long enough for other gateways on this engine to see that a name has moved.
PINNED_LINGER_SECONDS = 300  # A caller who asks for an old version by number will be back for its next turn.
RETRY_SECONDS = 15

T = TypeVar("T")


@dataclass
class _Slot:
    loaded_at: float | None = None
    users: int = 0
    keep_until: float = 0.0
    failure: ApiError | None = None
    retry_at: float = 0.0
    busy: asyncio.Lock = field(default_factory=asyncio.Lock)


class LoadFailed(ApiError):
    """Its message is for the operator, and may name the server's folders."""


class Loader:
    def __init__(self, engine: Engine, store: Store, metrics: Metrics) -> None:
        self.engine = engine
        self.serving: list[Route] = []
        self.stored: set[str] = set()
        self._store = store
        self._metrics = metrics
        self._slots: dict[str, _Slot] = defaultdict(_Slot)

    @property
    def held(self) -> list[str]:
        return list(self._slots)

    @property
    def is_usable(self) -> bool:
        """The replica is up, and runs the model that the store's adapters are for."""
        return self.engine.problem is None and family(self.engine.base) == self._store.root.name

    def is_warm(self, digest: str) -> bool:
        return digest in self._slots and self._slots[digest].loaded_at is not None

    def has_failed(self, digest: str) -> bool:
        return digest in self._slots and self._slots[digest].failure is not None

    @contextmanager
    def using(self, route: Route) -> Iterator[None]:
        """Keep a version from being unloaded, and its files from being deleted."""
        slot = self._slots[route.digest]
        slot.users += 1
        try:
            yield
        finally:
            slot.users -= 1
            linger = PINNED_LINGER_SECONDS if route.pinned else LINGER_SECONDS
            slot.keep_until = max(slot.keep_until, monotonic() + linger)

    async def send(self, route: Route, request: Callable[[Json], Awaitable[T]], fields: Json) -> T:
        """Make a request to a version that the caller is `using`, which is first loaded if need be."""
        fields = {**fields, "model": ADAPTER_PREFIX + route.digest}
        await self._ensure(route)
        try:
            return await request(fields)
        except ApiError as error:
            if error.status != 404:
                raise
        # The engine restarted between two checks, or another gateway unloaded this version.
        self._slots[route.digest].loaded_at = None
        await self._ensure(route)
        return await request(fields)

    async def send_to_base(self, route: Route, request: Callable[[Json], Awaitable[T]], fields: Json) -> T:
        if self.engine.may_leak_adapters and self.is_usable and route.model == self.engine.base.id:
            with suppress(LoadFailed):  # It is logged, and the base model had better answer all the same.
                return await self.send(route._replace(digest=BLANK), request, fields)
        return await request({**fields, "model": route.model})

    async def complete(self, route: Route, fields: Json) -> Any:
        """A plain completion for the server's own use."""
        with self.using(route):
            return await self.send(route, self.engine.complete, fields)

    async def try_to_load(self, route: Route, *, retry_now: bool = False) -> ApiError | None:
        try:
            with self.using(route):
                await self._ensure(route, retry_now=retry_now)
        except ApiError as error:
            return error
        return None

    async def _ensure(self, route: Route, *, retry_now: bool = False) -> None:
        slot = self._slots[route.digest]
        if slot.loaded_at is not None:
            return
        async with slot.busy:
            if slot.failure is not None and monotonic() < slot.retry_at and not retry_now:
                raise slot.failure.with_traceback(None)
            if slot.loaded_at is None:
                await self._load(route, slot)

    async def _load(self, route: Route, slot: _Slot) -> None:
        started_at = monotonic()
        try:
            await asyncio.to_thread(self._store.verify, route.digest)
            await self._load_and_warm(route.digest)
        except ApiError as error:
            self._metrics.loads.labels(route.model, route.version, "failed").inc()
            if error.is_passing:
                raise
            if slot.failure is None:
                log.warning("%s could not be loaded at %s. %s", route, self.engine.url, error.message)
            slot.failure, slot.retry_at = (
                LoadFailed(error.status, error.code, error.message),
                monotonic() + RETRY_SECONDS,
            )
            raise slot.failure from None
        slot.loaded_at, slot.failure = monotonic(), None
        self._metrics.loads.labels(route.model, route.version, "loaded").inc()
        self._metrics.load_time.labels(route.model, route.version).observe(slot.loaded_at - started_at)

    async def _load_and_warm(self, digest: str, *, retry: bool = True) -> None:
        # vLLM keys its prefix cache by name, so a name must never stand for other weights.
        await self.engine.load(ADAPTER_PREFIX + digest, self._store.folder_for_engine(digest))
        try:
            await self.engine.complete({**effect.WARM_UP, "model": ADAPTER_PREFIX + digest})
        except ApiError as error:
            if error.status != 404 or not retry:
                raise
            await self._load_and_warm(digest, retry=False)  # Another gateway unloaded it just then.

    async def reconcile(self) -> None:
        """Load what callers get, and unload the rest once its last reply has ended."""
        for digest, slot in self._slots.items():
            # An engine that restarts forgets its adapters.
            listed_since = slot.loaded_at is not None and slot.loaded_at < self.engine.listed_at
            if not self.is_usable or (listed_since and ADAPTER_PREFIX + digest not in self.engine.adapters):
                slot.loaded_at = slot.failure = None
        for route in self.serving:
            if self.is_usable:
                await self.try_to_load(route)
        for digest, slot in list(self._slots.items()):
            if not self._is_needed(digest, slot):
                with suppress(ApiError):  # The next round tries again.
                    await self._unload(digest, slot)

    def _is_needed(self, digest: str, slot: _Slot) -> bool:
        lingers = monotonic() < slot.keep_until and digest in self.stored
        is_serving = digest == BLANK or any(route.digest == digest for route in self.serving)
        return bool(slot.users) or lingers or is_serving

    async def _unload(self, digest: str, slot: _Slot) -> None:
        async with slot.busy:
            slot.loaded_at = None
            if self.is_usable and (slot.failure is None or ADAPTER_PREFIX + digest in self.engine.adapters):
                await self.engine.unload(ADAPTER_PREFIX + digest)
        if not self._is_needed(digest, slot):
            del self._slots[digest]
