"""A chat request that is over, as the metrics and the gateway's other observers get it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Literal

from sayable_server.chat.conversation import Conversation
from sayable_server.chat.reply import Completion, Reply
from sayable_server.errors import ApiError
from sayable_server.route import UNKNOWN, Route
from sayable_server.wire import Json

Outcome = Literal["completed", "cancelled", "rejected", "failed"]


@dataclass(slots=True)
class Exchange:
    """It holds the caller's words, so an observer keeps only figures unless the operator has asked for more."""

    started_at: float = field(default_factory=perf_counter)
    seconds: float = 0.0
    route: Route = UNKNOWN
    messages: list[Json] = field(default_factory=list)
    conversation: Conversation | None = None
    completion: Completion | None = None
    outcome: Outcome = "cancelled"
    error: ApiError | None = None

    @property
    def speech(self) -> list[Reply]:
        """The replies that were meant to be spoken, whole or not."""
        if self.completion is None or not self.completion.style.speech:
            return []
        return [reply for reply in self.completion.replies.values() if not reply.called_tool or reply.raw.strip()]

    @property
    def scored(self) -> list[Reply]:
        """The replies that count for quality. Half a reply would pass for a short one with no list."""
        return self.speech if self.outcome == "completed" else []


Observer = Callable[[Exchange], None]
