"""The bodies that the server sends. Nothing is built from these: the tests hold real responses against them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

import sayable
from sayable_server.adapters.index import Author, Kind


class _Ours(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, extra="forbid")


class _Relayed(_Ours):
    """The engine's other fields pass through."""

    model_config = ConfigDict(extra="allow")


class Problem(_Ours):
    message: str
    """The cause, and the remedy where there is one."""
    type: Literal["invalid_request_error", "server_error"]
    param: str | None
    """The field or header at fault."""
    code: str


class Error(_Ours):
    error: Problem


class Scores(_Ours):
    raw: sayable.Score
    spoken: sayable.Score


class Details(_Ours):
    raw: str
    """The text as the model wrote it."""
    scores: Scores


class Usage(_Relayed):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Said(_Relayed):
    role: str | None = None
    content: str | None = None
    """The reply, made speakable."""
    tool_calls: list[dict[str, Any]] | None = None
    """As the model made them."""


class _Choice(_Relayed):
    index: int
    finish_reason: str | None = None
    sayable: Details | None = None
    """With `X-Sayable-Details: on`, beside the finish reason."""


class Choice(_Choice):
    message: Said


class ChunkChoice(_Choice):
    delta: Said


class _Completion(_Relayed):
    id: str
    object: str
    created: int
    model: str
    """The name that was asked for."""
    usage: Usage | None = None


class Completion(_Completion):
    choices: list[Choice]


class Chunk(_Completion):
    """The data of one event. The last is `[DONE]`, or else an error."""

    choices: list[ChunkChoice]
    """Empty only in the chunk that `stream_options.include_usage` asks for."""


class Model(_Ours):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str


class Models(_Ours):
    object: Literal["list"]
    data: list[Model]


class Health(_Ours):
    status: Literal["ok", "ready"]


class Version(_Ours):
    version: int
    digest: str
    """A hash of its files."""
    rank: int
    pushed_at: int
    """Unix time."""
    loaded: bool


class Conversations(_Ours):
    canary: int
    live: int


class Fault(Conversations):
    """How many conversations on each side had this fault."""

    fault: str
    to_rollback: float
    """The evidence against the canary, which is rolled back at 1."""
    cleared: bool
    """The canary is promoted once every fault is cleared."""


class Canary(_Ours):
    version: int
    share: float
    """Of conversations, from 0 to 1."""
    started_at: float
    conversations: Conversations
    faults: list[Fault]


class Change(_Ours):
    change: Kind
    version: int | None
    by: Author
    reason: str
    at: int


class Adapter(_Ours):
    name: str
    live: int | None
    """The version that the name points at. Null once the name is removed."""
    canary: Canary | None
    versions: list[Version]
    changes: list[Change]
    """The oldest first."""


class Pushed(Adapter):
    changed: bool
    """False if the name already served these files."""
    made: list[Change]
    """The changes that this push made."""


class Adapters(_Ours):
    base_model: str
    adapters: list[Adapter]


class Replica(_Ours):
    name: str
    """Its URL, or `managed`."""
    up: bool
    problem: str | None
    in_flight: int
    adapters: list[str]
    """The versions that are warm on it."""


class Replicas(_Ours):
    replicas: list[Replica]
