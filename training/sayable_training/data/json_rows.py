"""Rows out of JSON and JSON Lines. One reader serves both, since files carry either under both names."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sayable.errors import SayableError
from sayable_training.data.fields import COMPLETION, CONVERSATION_ID, PROMPT, BadRow, Fields, Row
from sayable_training.data.turns import is_turns

_WRAPPERS = ("data", "rows", "items", "prompts", "questions")
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


def json_rows(text: str, name: str) -> Iterator[Row]:
    line, counted = 1, 0
    for start, value in _values(text, name):
        line, counted = line + text.count("\n", counted, start), start
        yield Row(f"{name}, line {line}", value)


def _values(text: str, name: str) -> Iterator[tuple[int, object]]:
    first = start = _skip_space(text, 0)
    while start < len(text):
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _syntax_error(error, text, start, name) from None
        end = _skip_space(text, end)
        try:
            yield from _unwrap(text, start, value, is_whole_file=start == first and end == len(text))
        except BadRow as error:
            raise SayableError(f"{name}, line {_line(text, start)}: {error}.") from None
        start = end


def _syntax_error(error: Exception, text: str, start: int, name: str) -> SayableError:
    line = _line(text, start)
    if not isinstance(error, json.JSONDecodeError):
        return SayableError(f"{name}, line {line}: the JSON is nested too deeply, or holds an endless number.")
    rest = text[error.pos : error.pos + 2]
    # A row that is cut short shows as a fault at the start of the next one.
    if error.lineno > line and error.colno == 1 and "\n" not in text[start : error.pos].rstrip():
        return SayableError(f"{name}, line {line}: not valid JSON: the row ends before its closing bracket.")
    cause = error.msg.removesuffix(" at")
    if rest.startswith(("//", "/*", "#")):
        cause = "a comment"
    elif rest.startswith(("]", "}")) and text[: error.pos].rstrip().endswith(","):
        cause = "a comma before the closing bracket"
    elif rest.startswith("\n") or cause.startswith("Unterminated"):
        cause = "the line ends inside a text, so it was cut short or has a bare line break,"
    return SayableError(f"{name}, line {error.lineno}: not valid JSON: {cause} at column {error.colno}.")


def _unwrap(text: str, start: int, value: object, is_whole_file: bool) -> Iterator[tuple[int, object]]:
    """The rows in a JSON value: itself, its items, its columns, or the items under a key such as `data`."""
    if isinstance(value, list) and not _is_one_conversation(value):
        yield from _members(text, start)
    elif isinstance(value, dict) and (rows := _from_columns(value)):
        yield from ((start, row) for row in rows)
    elif isinstance(value, dict) and (key := _wrapped_key(value, is_whole_file)) is not None:
        members = _members(text, start)
        for (_, name), (position, wrapped) in zip(members, members, strict=True):
            if name == key:
                yield from _unwrap(text, position, wrapped, False)
    else:
        yield start, value


def _members(text: str, start: int) -> Iterator[tuple[int, object]]:
    """The items of the valid array, or the keys and values of the valid object, that opens at `start`."""
    position = _skip_space(text, start + 1)
    while text[position] not in "]}":
        value, end = _DECODER.raw_decode(text, position)
        yield position, value
        position = _skip_space(text, end)
        if text[position] in ",:":
            position = _skip_space(text, position + 1)


def _is_one_conversation(items: list[Any]) -> bool:
    return is_turns(items) and not Fields(items[0]).has(CONVERSATION_ID)


def _from_columns(table: dict[str, Any]) -> list[dict[str, object]]:
    """The rows of {"question": [...], "answer": [...]}, or of pandas' {"question": {"0": ...}}. A row has none."""
    columns: dict[str, Any] = {name: cells for name, cells in table.items() if cells and isinstance(cells, list | dict)}
    if not columns:
        return []
    if len(columns) == len(table) and all(isinstance(c, dict) and "".join(c).isdecimal() for c in columns.values()):
        labels = dict.fromkeys(label for column in columns.values() for label in column)
        return [{name: column.get(label) for name, column in columns.items()} for label in labels]
    fields = Fields(columns)
    prompts, answers = fields.get(PROMPT), fields.get(COMPLETION)
    if not isinstance(prompts, list) or isinstance(prompts[0], dict):
        return []
    if isinstance(answers, list) and len(answers) != len(prompts):
        raise BadRow(f"the lists of prompts and answers differ in length: {len(prompts)} and {len(answers)}")
    columns = {name: items for name, items in columns.items() if isinstance(items, list) and len(items) == len(prompts)}
    return [table | dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _wrapped_key(value: dict[str, object], is_whole_file: bool) -> str | None:
    lists = {key: items for key, items in value.items() if isinstance(items, list) and items}
    keys = [key for key, items in lists.items() if _are_rows(items)]
    if len(lists) == 1:
        keys = keys or [key for key in lists if key.lower() in _WRAPPERS]
    if not keys:
        return None
    # A row may have lists of its own, such as the questions that a call was graded on.
    rest = Fields({key: item for key, item in value.items() if key not in keys})
    if rest.transcript() or rest.name((*COMPLETION, "chosen")) or (rest.name(PROMPT) and not is_whole_file):
        return None
    if len(keys) > 1:
        raise BadRow(f"there are rows under both `{keys[0]}` and `{keys[1]}`. Save those that you mean on their own")
    return keys[0]


def _are_rows(items: list[Any]) -> bool:
    """Turns are rows only where they come from several calls."""
    if is_turns(items):
        return len({Fields(item).label(CONVERSATION_ID) for item in items if isinstance(item, dict)} - {None}) > 1
    return isinstance(items[0], dict) and Fields(items[0]).is_known()


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position
