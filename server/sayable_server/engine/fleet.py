"""The engine's replicas, and which of them a conversation goes to."""

from collections import OrderedDict
from collections.abc import Sequence
from time import monotonic

from sayable_server.chat.conversation import Conversation
from sayable_server.engine.client import Engine, Model
from sayable_server.engine.failures import unavailable

_REMEMBERED = 50_000


class Fleet:
    def __init__(self, engines: Sequence[Engine]) -> None:
        self.engines = engines
        self.models: dict[str, Model] = {}
        self._homes: OrderedDict[bytes, Engine] = OrderedDict()

    @property
    def up(self) -> list[Engine]:
        return [engine for engine in self.engines if engine.problem is None]

    @property
    def problem(self) -> str | None:
        return None if self.up else self.engines[0].problem

    @property
    def base(self) -> Model:
        """The model that adapters apply to. Known once a check has passed."""
        return next(iter(self.models.values()))

    @property
    def max_rank(self) -> int:
        return min(engine.max_rank for engine in self.engines)

    def require_up(self) -> None:
        if problem := self.problem:
            raise unavailable(problem)

    async def check(self, engine: Engine) -> None:
        await engine.check()
        # A replica that is down still counts, so that its callers get a 503 and the base model doesn't change.
        # Of two base models, the first replica's is the one, unless only the other can be served.
        known = sorted(self.engines, key=lambda other: other.problem is not None)
        self.models = {name: model for other in known for name, model in other.models.items()}

    def choose(self, engines: Sequence[Engine], conversation: Conversation | None) -> Engine:
        """The replica that has the conversation's prefix cached, unless it is much busier than another."""
        if len(self.engines) == 1:
            return engines[0]
        engines = [engine for engine in engines if engine.avoid_until < monotonic()] or engines
        idlest = min(engines, key=lambda engine: engine.in_flight)
        if conversation is None:
            return idlest
        home = self._homes.pop(conversation.key, None)
        if home is None or home not in engines:
            # Other gateways draw the same one, and the loss of a replica moves only its own conversations.
            home = max(engines, key=lambda engine: conversation.draw(engine.url))
        tolerated = 1.25 * idlest.in_flight if conversation.is_new else 1.5 * idlest.in_flight + 8
        self._homes[conversation.key] = chosen = home if home.in_flight <= tolerated else idlest
        if len(self._homes) > _REMEMBERED:
            self._homes.popitem(last=False)
        return chosen
