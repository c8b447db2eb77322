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
HISTORY = ("history", "chathistory", "conversationhistory")
COMPLETION = ("completion", "response", "answer", "reference", "output", "reply", "answers")
SYSTEM = ("system", "systemprompt", "systemmessage")
CATEGORY = ("category",)
SPEAKER = ("role", "speaker", "from", "sender", "author")
TEXT = ("content", "text", "value", "message", "utterance", "transcript", "result")
TURN_NUMBER = ("turn", "turnindex", "turnnumber", "turnid")
TIME = ("timestamp", "time", "createdat", "start", "starttime")
TURN_DETAILS = ("id", "end", "name", "type", "toolcalls", "toolcallid")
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

# Colour codes, control characters, and the half of an emoji that a logger cut, which would crash the tokenizer.
DEBRIS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\ufeff\ud800-\udfff]")
_SIGN_OF_TURNS = re.compile(r":\s|[\n\[]")


class LostText(str):
    """A spreadsheet's error, such as #NAME?, in the cell of a text that it took for a formula."""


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
        return not self._values.keys().isdisjoint(names)

    def name(self, names: tuple[str, ...]) -> str | None:
        """The first of `names` that holds something."""
        for name in filter(self._values.__contains__, names):
            if not _is_blank(self._values[name]):
                return name
        return None

    def get(self, names: tuple[str, ...]) -> object:
        name = self.name(names)
        return None if name is None else self._values[name]

    def label(self, names: tuple[str, ...]) -> str | None:
        """A short value such as an id, as text."""
        for name in filter(self._values.__contains__, names):
            value = self._values[name]
            if isinstance(value, str | int | float) and not (_is_blank(value) or self._holds_turns(name)):
                text = unicodedata.normalize("NFKC", DEBRIS.sub("", str(value))).strip()
                whole = text.removesuffix(".0")  # a spreadsheet may write the id 12 as 12.0
                return whole if whole.isdecimal() else text
        return None

    def replacing(self, **values: object) -> "Fields":
        return Fields(self._values | values)

    def transcript(self) -> object:
        """The turns of a whole conversation, however they are written, or None."""
        return self.get(tuple(filter(self._holds_turns, filter(self._values.__contains__, TRANSCRIPT))))

    def _holds_turns(self, name: str) -> bool:
        """`conversation` holds the turns in some files and their id in others, and `turns` may be their count."""
        value = self._values[name]
        if name not in TRANSCRIPT or isinstance(value, int | float):
            return False
        if not isinstance(value, str):
            return True
        return bool(_SIGN_OF_TURNS.search(value)) or not (name in CONVERSATION_ID or value.isdecimal())

    def is_turn(self) -> bool:
        """Whether this is a part of a conversation: one speaker's turn, or a user's turn with the agent's answer."""
        is_spoken = self.has(SPEAKER) and self.has((*TEXT, "toolcalls"))
        if self.has(PROMPT):  # in a table of turns, a column such as `input` tells something else
            return is_spoken and self.has(CONVERSATION_ID) and plain_name(self.label(SPEAKER) or "") in ROLES
        if is_spoken or self.label(("type",)) in EVENTS:
            return True
        # Beside a transcript, `customer` and `agent` hold names.
        has_transcript = self.has(("transcript",)) or self.transcript() is not None
        return self.has(USER) and self.has(AGENT + COMPLETION) and not has_transcript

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
