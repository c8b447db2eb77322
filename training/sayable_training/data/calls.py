"""Conversations that are spread over rows, one turn or one exchange a row."""

import itertools
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sayable_training.data import fields as names
from sayable_training.data.example import Message
from sayable_training.data.fields import BadRow, Fields
from sayable_training.data.turns import read_turn

_KNOWN = {"", *names.SPEAKER, *names.TEXT, *names.TURN_NUMBER, *names.TIME, *names.TURN_DETAILS}
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+")
_NUMBER = re.compile(r"\d+(\.\d+)?")


class _Turn(NamedTuple):
    number: float | None
    time: float | None
    messages: list[Message]


@dataclass
class Call:
    id: str | None
    first: Fields
    place: str
    turns: list[_Turn] = field(default_factory=list)

    def messages(self) -> list[Message]:
        """In the order of the turns' numbers, or else of their times, or else of the rows."""
        turns = [turn for turn in self.turns if turn.messages]
        numbers = [turn.number for turn in turns if turn.number is not None]
        if numbers != sorted(numbers):
            turns = _by_number(turns)
        elif not numbers and self.id and all(turn.time is not None for turn in turns):
            turns.sort(key=lambda turn: turn.time or 0)
        return [message for turn in turns for message in turn.messages]


def gather_calls(rows: list[tuple[str, Fields]], faults: list[str]) -> list[Call]:
    """`rows` come with their places. What is wrong with one is added to `faults`."""
    # A plain `id` names the conversation only if it repeats. Otherwise it numbers the rows.
    ids = Counter(row.label(("id",)) for _, row in rows)
    id_names = (*names.CONVERSATION_ID, "id") if 0 < len(ids) < len(rows) and None not in ids else names.CONVERSATION_ID
    calls: dict[str | int, Call] = {}
    for number, (place, row) in enumerate(rows):
        try:
            conversation = row.label(id_names)
            is_exchange = row.has(names.USER) and not row.has(names.SPEAKER)
            # A field that we don't know could be what tells one call from the others.
            if conversation is None and not is_exchange and not _KNOWN.issuperset(map(names.plain_name, row.names)):
                raise BadRow("a row that holds one turn needs a `conversation_id`")
            if conversation and _ROUNDED.fullmatch(conversation):
                raise BadRow(f"a spreadsheet rounded the id to {conversation}. Import that column as text")
            turn = _Turn(_number(row.label(names.TURN_NUMBER)), _time(row), read_turn(row))
            # With no id, a question and its answer stand alone, while single turns make the file one conversation.
            key = conversation or (number if is_exchange else -1)
            calls.setdefault(key, Call(conversation, row, place)).turns.append(turn)
        except BadRow as error:
            faults.append(f"{place}: {error}.")
    return list(calls.values())


def _number(text: str | None) -> float | None:
    return float(text) if text and _NUMBER.fullmatch(text) else None


def _time(row: Fields) -> float | None:
    """Seconds, or ISO 8601. Other ways to write a date leave its day and month open."""
    name, text = row.name(names.TIME), row.label(names.TIME)
    if text is None or _NUMBER.fullmatch(text):
        return None if name == "time" else _number(text)  # a number under `time` may be how long the turn took
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text).timestamp()
    return None


def _by_number(turns: list[_Turn]) -> list[_Turn]:
    """Rows in a run may share a number. Where a speaker's number comes back later, the rows are two calls or a copy."""
    runs: dict[tuple[float, str], list[_Turn]] = {}
    for number, group in itertools.groupby(turns, key=lambda turn: turn.number):
        if number is None:
            raise BadRow("the turns of this call are out of order, and one has no number. Number them all")
        run = list(group)
        if runs.setdefault((number, run[0].messages[0]["role"]), run) != run:
            raise BadRow(f"this call has turn {number:g} twice. Give each call its own `conversation_id`")
    return [turn for key in sorted(runs, key=lambda key: key[0]) for turn in runs[key]]
