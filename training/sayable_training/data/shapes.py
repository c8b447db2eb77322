"""Examples out of rows, whichever of the known shapes a row has."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from sayable.errors import SayableError
from sayable_training.data import fields as names
from sayable_training.data.example import Example, Message
from sayable_training.data.fields import BadRow, Fields, Row
from sayable_training.data.selection import opening_id
from sayable_training.data.turns import as_prompt, join_turns, read_messages, read_text, read_transcript, read_turn

MAX_TURNS = 2000
_FAULTS_SHOWN = 5


@dataclass
class _Call:
    """A conversation that is spread over rows."""

    first: Fields
    place: str
    turns: list[tuple[str | None, list[Message]]] = field(default_factory=list)

    def messages(self) -> list[Message]:
        turns = self.turns
        if all(number and number.isdecimal() for number, _ in turns):
            turns = sorted(turns, key=lambda turn: int(turn[0] or 0))
        return [message for _, messages in turns for message in messages]


def read_examples(rows: Iterable[Row], empty: list[str] | None = None) -> list[Example]:
    """Every example in one file's rows. Bad rows are reported together, so that one pass can fix them.

    Given `empty`, a row whose prompt or completion is blank is left out, and its place is added to that list.
    """
    examples: list[Example] = []
    faults: list[str] = []
    turn_rows: list[tuple[str, Fields]] = []
    for row in rows:
        try:
            fields = _fields(row.value)
            if empty is not None and _is_empty(fields):
                empty.append(row.place)
            elif fields.is_turn():
                turn_rows.append((row.place, fields))
            else:
                examples += _from_row(fields)
        except BadRow as error:
            faults.append(f"{row.place}: {error}.")
    examples += _from_turn_rows(turn_rows, faults)
    if faults:
        more = [f"... and {len(faults) - _FAULTS_SHOWN} more bad rows."] if len(faults) > _FAULTS_SHOWN else []
        raise SayableError("\n".join(faults[:_FAULTS_SHOWN] + more))
    return examples


def _fields(value: object) -> Fields:
    if isinstance(value, str):
        return Fields({"prompt": value})
    if isinstance(value, list):
        return Fields({"messages": value})
    if isinstance(value, dict):
        return Fields(value)
    raise BadRow("a row must be an object, a list of messages, or a prompt in quotes")


def _is_empty(row: Fields) -> bool:
    """Whether the prompt or the completion is blank. A null completion is not blank: it was never given."""
    if not row.has(names.PROMPT) or row.name((*names.TRANSCRIPT, "chosen")):
        return not row.names
    is_blank = row.is_given(names.COMPLETION) and not _reply(row, names.COMPLETION)
    return is_blank or not as_prompt(read_messages(row.get(names.PROMPT), "user"))


def _from_row(row: Fields) -> list[Example]:
    transcript = tuple(name for name in names.TRANSCRIPT if not _is_id(row, name))
    if row.get(transcript) is not None:
        messages = read_transcript(row.get(transcript))
        if row.get(("chosen",)) is not None and messages and messages[-1]["role"] == "assistant":
            messages.pop()  # preference sets often repeat the chosen side under `messages`
        is_prompt = row.has((*names.COMPLETION, "chosen")) and bool(messages) and messages[-1]["role"] == "user"
        return [_with_replies(row, messages)] if is_prompt else _each_turn(row, messages)
    if prompt_name := row.name(names.PROMPT):
        messages = read_messages(row.get(names.PROMPT), "user")
        if context := read_text(row.get(tuple(name for name in names.CONTEXT if name != prompt_name))):
            messages.append({"role": "user", "content": f"\n{context}"})
        return [_with_replies(row, messages)]
    if row.get(("chosen",)) is not None:
        # TRL's implicit form: both sides are whole conversations, and the prompt is what they share.
        prompt = read_transcript(row.get(("chosen",)))[:-1]
        if row.get(("rejected",)) is not None and read_transcript(row.get(("rejected",)))[:-1] != prompt:
            raise BadRow("with no `prompt`, `chosen` and `rejected` may differ only in their last message")
        return [_with_replies(row, prompt)]
    if row.is_known():
        raise BadRow("the prompt is empty")
    found = ", ".join(f"`{name}`" for name in row.names[:8]) or "no fields"
    raise BadRow(f"no `prompt`, `messages`, `turns`, `instruction` or `question`; the row has {found}")


def _is_id(row: Fields, name: str) -> bool:
    """`conversation` holds the turns in some files, and just their id in others."""
    return name in names.CONVERSATION_ID and row.has(names.PROMPT) and not isinstance(row.get((name,)), list)


def _with_replies(row: Fields, messages: list[Message]) -> Example:
    prompt = as_prompt(_system(row) + messages)
    if not prompt or prompt[-1]["role"] != "user":
        raise BadRow("the prompt must end with something that the user says")
    completion = _reply(row, names.COMPLETION if row.has(names.COMPLETION) else ("text",))
    chosen, rejected = _reply(row, ("chosen",)), _reply(row, ("rejected",))
    # Beside a completion, `chosen` alone is a better wording of it.
    if (rejected and not chosen) or (chosen and not rejected and not completion):
        raise BadRow("a pair needs both `chosen` and `rejected`")
    if chosen is not None and chosen == rejected:
        raise BadRow("`chosen` and `rejected` are the same")
    if (row.label(("label",)) or "").lower() == "false":
        completion = None  # TRL's unpaired form marks a reply that must not be learned
    judgment = (_margin(row), row.label(("labelledby", "labeledby")), row.label(("rule",))) if chosen else ()
    return Example(prompt, completion, chosen, rejected, _id(row) or opening_id(prompt), _category(row), *judgment)


def _margin(row: Fields) -> float:
    value = row.get(("margin",))
    try:
        margin = 0.0 if value is None else float(str(value).replace(",", "."))
    except ValueError:
        margin = math.nan
    if not 0 <= margin < math.inf:
        raise BadRow("`margin` must be a number, 0 or more")
    return margin


def _reply(row: Fields, field: tuple[str, ...]) -> str | None:
    try:
        messages = read_messages(row.get(field), "assistant")
    except BadRow as error:
        raise BadRow(f"`{row.name(field)}`: {error}") from None
    if messages and messages[-1]["role"] != "assistant":
        raise BadRow(f"`{row.name(field)}` must end with the assistant's message")
    return messages[-1]["content"] if messages else None


def _each_turn(row: Fields, messages: list[Message], conversation: str | None = None) -> list[Example]:
    """An example for each answer to the user, and for a last question that has no answer."""
    if len(messages) > MAX_TURNS:
        raise BadRow(f"a conversation of more than {MAX_TURNS} turns. Give each call its own `conversation_id`")
    turns = join_turns(_system(row) + messages)
    conversation = conversation or _id(row) or opening_id(turns)
    category = _category(row)
    examples = []
    for index, turn in enumerate([*turns, {"role": "assistant"}]):
        if turn["role"] == "assistant" and (prompt := as_prompt(turns[:index])) and prompt[-1]["role"] == "user":
            examples.append(Example(prompt, turn.get("content"), conversation=conversation, category=category))
    return examples


def _from_turn_rows(rows: list[tuple[str, Fields]], faults: list[str]) -> list[Example]:
    # A plain `id` names the conversation only if it repeats. Otherwise it numbers the rows.
    ids = Counter(row.label(("id",)) for _, row in rows)
    id_names = (*names.CONVERSATION_ID, "id") if 0 < len(ids) < len(rows) and None not in ids else names.CONVERSATION_ID
    calls: dict[str | int, _Call] = {}
    for number, (place, row) in enumerate(rows):
        try:
            conversation = row.label(id_names)
            is_exchange = row.has(names.USER) and not row.has(names.SPEAKER)
            if conversation is None and not is_exchange and _may_name_a_call(row):
                raise BadRow("a row that holds one turn needs a `conversation_id`")
            # With no id, a question and its answer stand alone, while single turns make the file one conversation.
            call = calls.setdefault(conversation or (number if is_exchange else -1), _Call(row, place))
            call.turns.append((row.label(names.TURN_NUMBER), read_turn(row)))
        except BadRow as error:
            faults.append(f"{place}: {error}.")
    examples = []
    for key, call in calls.items():
        try:
            examples += _each_turn(call.first, call.messages(), key if isinstance(key, str) else None)
        except BadRow as error:
            faults.append(f"{call.place}: {error}.")
    return examples


def _may_name_a_call(row: Fields) -> bool:
    """Whether a turn has a field that we don't know, which could be what tells its call from the others."""
    known = (*names.SPEAKER, *names.TEXT, *names.TURN_NUMBER, *names.TURN_DETAILS)
    return any(name and name not in known for name in map(names.plain_name, row.names))


def _category(row: Fields) -> str | None:
    return (row.label(names.CATEGORY) or "").casefold().rstrip(".") or None


def _system(row: Fields) -> list[Message]:
    return read_messages(row.get(names.SYSTEM), "system")


def _id(row: Fields) -> str | None:
    return row.label(tuple(name for name in names.CONVERSATION_ID if name not in names.TRANSCRIPT or _is_id(row, name)))
