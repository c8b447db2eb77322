"""Conversations for strict chat templates.

Voice agents greet first, add instructions in the middle of a call, and leave two turns of one speaker when a reply is
interrupted. Many templates refuse these. Only the engine knows the template, so messages go as they are until it
refuses them and takes a plainer shape. From then on, that model gets the plainer shape at once.
"""

import logging
from collections.abc import Awaitable, Callable
from itertools import groupby, takewhile
from typing import TypeVar

from sayable_server.errors import ApiError
from sayable_server.wire import Json

log = logging.getLogger(__name__)

OPENING = "Hello."
T = TypeVar("T")


def _as_sent(messages: list[Json]) -> list[Json]:
    return messages


def in_turns(messages: list[Json]) -> list[Json]:
    """At most one system message, at the start, and then turns that begin with the user and alternate.

    A late instruction keeps its place, so that it is about the same turn, and the engine's prefix cache still holds.
    """
    leading = list(takewhile(lambda message: message["role"] == "system", messages))
    turns = [_instruction(message) if message["role"] == "system" else message for message in messages[len(leading) :]]
    if not turns or turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": OPENING})
    return _merged(leading + _after_tool_results(turns))


def without_system(messages: list[Json]) -> list[Json]:
    first, *rest = in_turns(messages)
    return _merged([_instruction(first) if first["role"] == "system" else first, *rest])


_SHAPES = (_as_sent, in_turns, without_system)


class Shapes:
    """Which shape each model's template needs."""

    def __init__(self) -> None:
        self._needed: dict[str, int] = {}

    async def fit(self, model: str, fields: Json, send: Callable[[Json], Awaitable[T]]) -> T:
        """Send the fields, in plainer shapes while the engine refuses them. If none helps, raise the first refusal."""
        refusal: ApiError | None = None
        refused: list[Json] | None = None
        for position in range(self._needed.get(model, 0), len(_SHAPES)):
            messages = _SHAPES[position](fields["messages"])
            if messages == refused:
                continue
            try:
                answer = await send(fields | {"messages": messages})
            except ApiError as error:
                if not _may_be_the_template(error):
                    raise
                refusal, refused = refusal or error, messages
            else:
                if position > self._needed.get(model, 0):
                    self._needed[model] = position
                    log.info("The chat template of %s is strict, so its conversations are now reshaped.", model)
                return answer
        assert refusal is not None
        raise refusal


def _may_be_the_template(error: ApiError) -> bool:
    """A template refuses in its author's own words, so this goes by what the refusal is not."""
    return error.status == 400 and error.code != "context_length_exceeded" and error.param in (None, "messages")


def _instruction(message: Json) -> Json:
    # Marked, so that the model follows it and doesn't answer it as the caller's words.
    return {"role": "user", "content": _joined(["<instructions>", message["content"], "</instructions>"], "\n")}


def _after_tool_results(turns: list[Json]) -> list[Json]:
    """A caller who interrupts leaves a user turn straight after a tool's result, where templates want a reply."""
    result: list[Json] = []
    for turn in turns:
        if turn["role"] == "user" and result and result[-1]["role"] == "tool":
            result.append({"role": "assistant", "content": "One moment."})
        result.append(turn)
    return result


def _merged(messages: list[Json]) -> list[Json]:
    """One message for each run of one speaker. A tool's result stays on its own, since it carries its call's id."""
    result: list[Json] = []
    for role, group in groupby(messages, lambda message: message["role"]):
        run = list(group)
        if len(run) == 1 or role in ("tool", "function"):
            result += run
            continue
        merged = run[-1] | {"content": _joined([message.get("content") for message in run], "\n\n")}
        if calls := [call for message in run for call in message.get("tool_calls") or ()]:
            merged["tool_calls"] = calls
        result.append(merged)
    return result


def _joined(contents: list[str | list[Json] | None], gap: str) -> str | list[Json]:
    parts = [
        part
        for content in filter(None, contents)
        for part in ([{"type": "text", "text": content}] if isinstance(content, str) else content)
    ]
    return gap.join(part["text"] for part in parts) if all(part["type"] == "text" for part in parts) else parts
