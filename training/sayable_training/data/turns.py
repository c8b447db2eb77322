"""Turns, however they were written down, as messages that any chat template accepts."""

import ast
import itertools
import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from sayable_training.data.example import Message
from sayable_training.data.fields import (
    AGENT,
    COMPLETION,
    DEBRIS,
    EVENTS,
    ROLES,
    SPEAKER,
    TEXT,
    USER,
    BadRow,
    Fields,
    LostText,
    plain_name,
)
from sayable_training.data.labelled_text import is_transcript, labelled_turns

_TURNS_IN_A_CELL = re.compile(r"""\s*\[\s*\{\s*["']""")


def read_messages(value: object, role: str) -> list[Message]:
    """The messages in a field. A plain string stands for one message from `role`."""
    value = _decode_cell(value)
    turns = [value] if isinstance(value, dict) else value
    return read_transcript(turns) if is_turns(turns) else _message(role, value)


def is_turns(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict) and Fields(value[0]).is_turn()


def read_history(value: object) -> list[Message]:
    """The turns before a prompt: a transcript, or Alpaca's pairs of question and answer. Other history has none."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = parse_cell(value) or value
    if isinstance(value, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        value = [{"user": question, "agent": answer} for question, answer in value]
    return read_transcript(value) if is_turns(value) or (isinstance(value, str) and is_transcript(value)) else []


def read_transcript(value: object) -> list[Message]:
    """The messages in a list of turns, or in text whose lines start with `User:` and `Agent:`."""
    value = _decode_cell(value)
    if isinstance(value, str):
        value = labelled_turns(read_text(value))
    if not isinstance(value, list) or not value:
        raise BadRow("the transcript must be a list of one or more turns")
    messages = []
    for number, turn in enumerate(value, 1):
        try:
            if not isinstance(turn, dict):
                raise BadRow("must be an object with `role` and `content`")
            messages += read_turn(Fields(turn))
        except BadRow as error:
            raise BadRow(f"turn {number}: {error}") from None
    return messages


def read_turn(turn: Fields) -> list[Message]:
    if not turn.has(SPEAKER) and turn.label(("type",)) in EVENTS:
        return _message("tool", turn.get(("output",)))
    if not turn.has(SPEAKER) and turn.has(USER + AGENT):
        if (text := turn.name(("text", "message", "utterance"))) and (user := turn.name(USER)):
            raise BadRow(f"either `{user}` or `{text}` could be what the user says. Rename that one `prompt`")
        return _message("user", turn.get(USER)) + _message("assistant", turn.get(AGENT + COMPLETION))
    speaker = turn.label(SPEAKER)
    if speaker is None:
        raise BadRow("no `role` or `speaker`")
    role = ROLES.get(plain_name(speaker))
    if role is None:
        raise BadRow(f"unknown speaker {speaker[:40]!r}. Use user, agent, assistant, system or tool")
    if not turn.has((*TEXT, "toolcalls", "functioncall")):
        raise BadRow("no `content` or `text`")
    return _message(role, turn.get(TEXT))


def as_prompt(messages: Iterable[Message]) -> list[Message]:
    """One system message, then turns that alternate: many chat templates refuse anything else."""
    messages = list(messages)
    system = [message for message in messages if message["role"] == "system"]
    return join_turns([*system, *(message for message in messages if message["role"] != "system")])


def join_turns(messages: Iterable[Message]) -> list[Message]:
    """Join what one speaker says in a row."""
    runs = (list(run) for _, run in itertools.groupby(messages, key=lambda message: message["role"]))
    return [
        run[0] if len(run) == 1 else {"role": run[0]["role"], "content": "\n".join(part["content"] for part in run)}
        for run in runs
    ]


def read_text(value: object) -> str:
    """The words in a string, a number, or OpenAI's content parts."""
    if value is None:
        return ""
    if isinstance(value, LostText):
        raise BadRow(f"a spreadsheet took a text for a formula, and left {value}. Import the column as text")
    if isinstance(value, list):
        return "\n".join(filter(None, map(_read_part, value)))
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadRow(
            f"expected text, found {'an object' if isinstance(value, dict) else json.dumps(value, default=str)}"
        )
    text = DEBRIS.sub("", str(value)).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    return unicodedata.normalize("NFC", text).strip()


def _read_part(part: object) -> str:
    if isinstance(part, dict):
        fields = Fields(part)
        if not fields.has(("text", "refusal", "transcript")):
            raise BadRow(f"a part of type {fields.label(('type',))!r} has no `text`, and only text can be used")
        part = fields.get(("text", "refusal", "transcript"))
    if isinstance(part, list):
        raise BadRow("expected text, found a list inside a list")
    return read_text(part)


def _message(role: str, content: object) -> list[Message]:
    is_data = role in ("tool", "assistant") and isinstance(content, dict) and "type" not in content
    text = read_text(json.dumps(content, ensure_ascii=False, default=str) if is_data else content)
    if not text:
        return []  # silence, or a turn that only calls a tool
    if role == "tool":
        # The reply rests on the result, so it has to stay, but few small models have a tool role.
        return [{"role": "user", "content": f"(Tool result: {text})"}]
    return [{"role": role, "content": text}]


def _decode_cell(value: object) -> object:
    if not (isinstance(value, str) and _TURNS_IN_A_CELL.match(value)):
        return value
    turns = parse_cell(value)
    if turns is None and re.match(r"""\W*(role|speaker|from|content)["']""", value):
        raise BadRow("holds a list of turns that is not valid JSON")
    # A reply may itself be a JSON list, and then it stays text.
    return turns if is_turns(turns) else value


def parse_cell(text: str) -> object:
    """A list or an object that a table holds as text, in JSON or the Python notation that pandas writes, or None."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text.strip())
    return None
