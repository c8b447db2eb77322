"""The names that people give to the same field, and a row that answers to all of them."""

import functools
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

# Names are compared without case, spaces or punctuation. Where a row has several, the first listed wins.
TRANSCRIPT = ("messages", "turns", "conversations", "conversation", "dialogue", "dialog", "transcript", "utterances")
PROMPT = ("prompt", "instruction", "question", "query", "input", "prompts", "questions")
CONTEXT = ("context", "input")
COMPLETION = ("completion", "response", "answer", "reference", "output", "reply", "answers")
SYSTEM = ("system", "systemprompt", "systemmessage")
CATEGORY = ("category",)
SPEAKER = ("role", "speaker", "from", "sender", "author")
TEXT = ("content", "text", "value", "message", "utterance", "transcript", "result")
TURN_NUMBER = ("turn", "turnindex", "turnnumber", "turnid")
TURN_DETAILS = ("id", "time", "timestamp", "start", "end", "name", "type", "toolcalls", "toolcallid")
CONVERSATION_ID = tuple(
    noun + suffix
    for suffix in ("id", "sid", "uuid", "")
    for noun in ("conversation", "conv", "call", "session", "dialogue", "dialog", "thread", "chat")
)
USER = ("user", "human", "customer", "caller", "client")
AGENT = ("assistant", "agent", "bot", "ai", "gpt")
ROLES = {
    **dict.fromkeys(USER, "user"),
    **dict.fromkeys((*AGENT, "model", "toolcalls"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "toolcallresult"), "tool"),
}
# Items with no speaker in the histories of LiveKit and of OpenAI's Responses API.
EVENTS = ("function_call", "function_call_output", "agent_handoff", "agent_config_update", "reasoning")


class BadRow(Exception):
    """Why a row can't be read. Whoever knows the row's file and line adds them."""


@functools.lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


class Fields:
    """A row or a message, looked up by any of a field's names."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self.names = list(values)
        self._values = {plain_name(name): value for name, value in values.items()}

    def has(self, names: tuple[str, ...]) -> bool:
        return any(name in self._values for name in names)

    def name(self, names: tuple[str, ...]) -> str | None:
        """The first of `names` that holds something."""
        return next((name for name in names if not _is_blank(self._values.get(name))), None)

    def get(self, names: tuple[str, ...]) -> object:
        name = self.name(names)
        return None if name is None else self._values[name]

    def label(self, names: tuple[str, ...]) -> str | None:
        """A short value such as an id, as text."""
        for value in map(self._values.get, names):
            if isinstance(value, str | int | float) and not _is_blank(value):
                # A spreadsheet may write the id 12 as 12.0.
                return re.sub(r"^(\d+)\.0$", r"\1", unicodedata.normalize("NFKC", str(value)).strip())
        return None

    def is_turn(self) -> bool:
        """Whether this is a part of a conversation: one speaker's turn, or a user's turn with the agent's answer."""
        if self.has(PROMPT):
            return False
        if self.label(("type",)) in EVENTS:
            return True
        return (self.has(SPEAKER) and self.has((*TEXT, "toolcalls"))) or (
            self.has(USER) and self.has(AGENT + COMPLETION) and not isinstance(self.get(TRANSCRIPT), list)
        )

    def is_given(self, names: tuple[str, ...]) -> bool:
        """Whether one of them is there and not null. It may be blank."""
        return any(isinstance(self._values.get(name), str | list) for name in names)

    def is_known(self) -> bool:
        return self.is_turn() or self.has((*TRANSCRIPT, *PROMPT, "chosen"))


@dataclass(frozen=True)
class Row:
    place: str  # such as "calls.csv, line 7"
    value: object


def _is_blank(value: object) -> bool:
    # pandas writes a missing value as NaN, which alone differs from itself.
    return value is None or value != value or (isinstance(value, str) and not value.strip())
