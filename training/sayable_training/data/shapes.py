"""Examples out of rows, whichever of the known shapes a row has."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from sayable.errors import SayableError
from sayable_training.data import fields as names
from sayable_training.data.calls import gather_calls
from sayable_training.data.example import Example, Message
from sayable_training.data.fields import BadRow, Fields, Row
from sayable_training.data.selection import opening_id
from sayable_training.data.turns import (
    as_prompt,
    is_turns,
    join_turns,
    read_history,
    read_messages,
    read_text,
    read_transcript,
)

MAX_TURNS = 2000
# More than a model is trained on, and it keeps the examples of a long call from growing with the square of its length.
MAX_EXCHANGES_IN_A_PROMPT = 100
_FAULTS_SHOWN = 5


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
    for call in gather_calls(turn_rows, faults):
        try:
            examples += _each_turn(call.first, call.messages(), call.id)
        except BadRow as error:
            faults.append(f"{call.place}: {error}.")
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
    if not row.has(names.PROMPT) or row.transcript() is not None or row.name(("chosen",)):
        return not row.names
    is_blank = row.is_given(names.COMPLETION) and not _reply(row, names.COMPLETION)
    return is_blank or not as_prompt(read_messages(row.get(names.PROMPT), "user"))


def _from_row(row: Fields) -> list[Example]:
    if (transcript := row.transcript()) is not None:
        return _from_transcript(row, transcript)
    if row.name(names.PROMPT):
        return [_with_replies(row, read_history(row.get(names.HISTORY)) + _question(row))]
    if row.get(("chosen",)) is not None:
        return [_from_whole_sides(row)]
    if row.is_known():
        raise BadRow("the prompt is empty")
    found = ", ".join(f"`{name}`" for name in row.names[:8]) or "no fields"
    raise BadRow(f"no `prompt`, `messages`, `turns`, `instruction` or `question`; the row has {found}")


def _question(row: Fields) -> list[Message]:
    """The prompt with its context, which is a passage to answer from, or the turns that came before."""
    messages = read_messages(row.get(names.PROMPT), "user")
    context = row.get(tuple(name for name in names.CONTEXT if name != row.name(names.PROMPT)))
    if is_turns(context):
        return read_transcript(context) + messages
    passage = read_text(context).removeprefix("<noinput>")  # Alpaca's word for none
    return [*messages, {"role": "user", "content": f"\n{passage}"}] if passage else messages


def _from_transcript(row: Fields, transcript: object) -> list[Example]:
    messages = read_transcript(transcript)
    if row.has((*names.COMPLETION, "chosen")) and messages:
        if row.get(("chosen",)) is not None and messages[-1]["role"] == "assistant":
            messages.pop()  # preference sets often repeat the chosen side under `messages`
        if messages and messages[-1]["role"] == "user":
            return [_with_replies(row, messages)]
        said = {message["content"] for message in messages}
        if row.name(names.PROMPT) and (answer := _reply(row, names.COMPLETION)) and answer not in said:
            raise BadRow("it has both a transcript and a question with its answer. Name earlier turns `history`")
    # In OpenAI's fine-tuning files, a weight of 0 marks a reply that must not be learned.
    turns = transcript if isinstance(transcript, list) else []
    unwanted = {read_text(turn.get("content")) for turn in turns if turn.get("weight") == 0}
    return [example for example in _each_turn(row, messages) if example.completion not in unwanted]


def _from_whole_sides(row: Fields) -> Example:
    """TRL's implicit form: both sides are whole conversations, and the prompt is what they share."""
    try:
        chosen, rejected = (read_transcript(row.get((side,))) for side in ("chosen", "rejected"))
    except BadRow as error:
        raise BadRow(f"the prompt is empty, and `chosen` and `rejected` aren't both conversations ({error})") from None
    if chosen[:-1] != rejected[:-1]:
        raise BadRow("with no `prompt`, `chosen` and `rejected` may differ only in their last message")
    return _with_replies(row.replacing(chosen=chosen, rejected=rejected), chosen[:-1])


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
    conversation = row.label(names.CONVERSATION_ID) or opening_id(prompt)
    return Example(prompt, completion, chosen, rejected, conversation, _category(row), *judgment)


def _margin(row: Fields) -> float:
    try:
        margin = float((row.label(("margin",)) or "0").replace(",", "."))
    except ValueError:
        margin = math.nan
    if not 0 <= margin < math.inf:
        raise BadRow("`margin` must be a number, 0 or more")
    return margin


def _reply(row: Fields, field: tuple[str, ...]) -> str | None:
    name = row.name(field)
    if name is None:
        return None
    try:
        messages = read_messages(_one_answer(name, row.get(field)), "assistant")
    except BadRow as error:
        raise BadRow(f"`{name}`: {error}") from None
    if messages and messages[-1]["role"] != "assistant":
        raise BadRow(f"`{name}` must end with the assistant's message")
    return messages[-1]["content"] if messages else None


def _one_answer(name: str, value: Any) -> object:
    """The first of the `answers` that a question accepts, or the message in a logged response of OpenAI's API."""
    with suppress(LookupError, TypeError):
        return value["choices"][0]["message"]
    if name == "answers" and isinstance(value, dict):
        value = value.get("text", value)
    return value[:1] if name == "answers" and isinstance(value, list) else value


def _each_turn(row: Fields, messages: list[Message], conversation: str | None = None) -> list[Example]:
    """An example for each answer to the user, and for a last question that has no answer."""
    if len(messages) > MAX_TURNS:
        raise BadRow(f"a conversation of more than {MAX_TURNS} turns. Give each call its own `conversation_id`")
    turns = join_turns(_system(row) + messages)
    conversation = conversation or row.label(names.CONVERSATION_ID) or opening_id(turns)
    category = _category(row)
    system: list[Message] = []
    spoken: list[Message] = []
    examples = []
    for turn in [*turns, {"role": "assistant", "content": ""}]:
        if turn["role"] == "assistant" and spoken and spoken[-1]["role"] == "user":
            prompt = system + spoken[-2 * MAX_EXCHANGES_IN_A_PROMPT - 1 :]
            examples.append(Example(prompt, turn["content"] or None, conversation=conversation, category=category))
        so_far = system if turn["role"] == "system" else spoken
        so_far[-1:] = join_turns([*so_far[-1:], turn])
    return examples


def _category(row: Fields) -> str | None:
    return (row.label(names.CATEGORY) or "").casefold().rstrip(".") or None


def _system(row: Fields) -> list[Message]:
    return read_messages(row.get(names.SYSTEM), "system")
