"""The running server's state: its replicas, its adapters, and which of them a request goes to."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Sequence
from contextlib import AbstractContextManager, nullcontext

from sayable_server.access import Access
from sayable_server.adapters.base_model import family
from sayable_server.adapters.catalog import Catalog
from sayable_server.adapters.loader import LoadFailed
from sayable_server.adapters.store import Store
from sayable_server.capture.recorder import Recorder
from sayable_server.chat.conversation import Conversation
from sayable_server.chat.deadline import Watchdog
from sayable_server.chat.exchange import Exchange, Observer
from sayable_server.chat.log_line import log_request
from sayable_server.chat.turns import Shapes
from sayable_server.engine.client import Engine
from sayable_server.engine.failures import unavailable
from sayable_server.engine.fleet import Fleet
from sayable_server.engine.pool import Response
from sayable_server.errors import ApiError, unexpected
from sayable_server.metrics import Metrics, State
from sayable_server.places import Places
from sayable_server.route import Route
from sayable_server.settings import Settings
from sayable_server.wire import Json

Job = Callable[[], Coroutine[None, None, None]]


class Gateway:
    def __init__(self, settings: Settings, access: Access, engines: Sequence[Engine], places: Places) -> None:
        self.settings = settings
        self.access = access
        self.places = places
        self.fleet = Fleet(engines)
        self.metrics = Metrics([engine.name for engine in engines], self._state)
        recorder = Recorder(settings, self.metrics)
        self.observers: list[Observer] = [self.metrics.record, self._weigh, recorder.observe, log_request]
        self.watchdog = Watchdog(settings)
        self.jobs: list[Job] = [self.watchdog.run, recorder.run]
        self.shapes = Shapes()
        self.started = asyncio.Event()
        self._catalog: Catalog | None = None

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            raise unavailable(self.fleet.problem or "is starting")
        return self._catalog

    def open_store(self) -> None:
        """Each base model has its own store, so that an engine never gets another model's adapters."""
        settings, base = self.settings, self.fleet.base
        folder = f"adapters/{family(base)}"
        if self._catalog is None or self._catalog.store.root != settings.data_dir / folder:
            store = Store(settings.data_dir / folder, (settings.upstream_data_dir or settings.data_dir) / folder)
            self._catalog = Catalog(store, self.fleet, self.metrics)
            self.metrics.series(Route(base.id))

    def require_ready(self) -> None:
        self.fleet.require_up()
        if not self.started.is_set():
            raise unavailable("is loading its adapters")

    def route(self, model: str, conversation: Conversation | None = None) -> Route:
        if model in self.fleet.models:
            return Route(model)
        if conversation and (trial := self.catalog.trials.get(model)) and trial.takes(conversation):
            return trial.route
        if route := self.catalog.routes.get(model):
            return route
        self.require_ready()
        if self.catalog.damage is not None:
            raise ApiError(503, "store_damaged", "The adapter store can't be read. The server's log says why.")
        names = ", ".join([name for name in self.model_names() if "@" not in name][:20])
        raise ApiError(404, "model_not_found", f"The model `{model}` does not exist. Models here: {names}.", "model")

    def model_names(self) -> list[str]:
        usable = [name for name, route in self.catalog.routes.items() if not self.catalog.has_failed(route.digest)]
        return [*self.fleet.models, *sorted(usable)]

    def engines_for(self, route: Route, tried: Collection[Engine]) -> list[Engine]:
        """The replicas that could serve a route. One that must first load it is the last resort."""
        if not route.digest:
            return [engine for engine in self.fleet.up if route.model in engine.models and engine not in tried]
        loaders = [each for each in self.catalog.loaders.values() if each.is_usable and each.engine not in tried]
        warm = [loader for loader in loaders if loader.is_warm(route.digest)]
        return [loader.engine for loader in warm or loaders]

    def using(self, engine: Engine, route: Route) -> AbstractContextManager[None]:
        return self.catalog.loaders[engine].using(route) if route.digest else nullcontext()

    async def chat(self, engine: Engine, route: Route, fields: Json) -> Response:
        """Start a completion on a route that the caller is `using`."""
        loader = self.catalog.loaders[engine]
        if not route.digest:
            return await loader.send_to_base(route, engine.chat, fields)
        try:
            return await loader.send(route, engine.chat, fields)
        except LoadFailed:
            raise ApiError(503, "adapter_unavailable", f"{route} can't be loaded. The server's log says why.") from None

    def report(self, exchange: Exchange) -> None:
        for observe in self.observers:
            try:
                observe(exchange)
            except Exception as error:
                unexpected(error)

    def _weigh(self, exchange: Exchange) -> None:
        if exchange.route.digest and (trial := self.catalog.trials.get(exchange.route.model)):
            trial.observe(exchange)

    def _state(self) -> State:
        up = {engine.name: engine.problem is None for engine in self.fleet.engines}
        return State(up, self._catalog.index.adapters if self._catalog else {})
