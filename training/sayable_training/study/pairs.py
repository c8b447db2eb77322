"""The pairs of replies that a study compares, out of the same kinds of file as training data."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import sayable
from sayable.errors import SayableError
from sayable_training.data import Example
from sayable_training.data.fields import PROMPT, TEXT, BadRow, Fields, Row, plain_name
from sayable_training.data.files import read_rows
from sayable_training.data.shapes import read_examples
from sayable_training.data.turns import parse_cell, read_messages, read_text
from sayable_training.progress import say
from sayable_training.study.judgment import SIDES, Pair, Reply

MAX_CHARACTERS = 20_000  # over twenty minutes of speech

_REPLY = ("", "reply", "response", "answer", "completion", "output", "text")
_CONFIG = ("config", "model", "system", "name")
_TRL = ("chosen", "rejected")
_REPLY_IN_A_CELL = re.compile(r"""\{["']text["']: ?.*, ?["']config["']:""", re.DOTALL)  # as pandas saves sampled pairs


def load_pairs(path: Path, columns: Sequence[str] | None = None, repair: bool = False) -> list[Pair]:
    """`columns` names the two fields that hold the replies, where they aren't `a` and `b` or TRL's."""
    pairs: dict[str, Pair] = {}
    systems: dict[str, str] = {}  # each as it was first spelled, or "Base" and "base" would split their votes
    left_out: Counter[str] = Counter()
    for row in read_rows(path):
        try:
            pair = _pair(row, columns)
        except BadRow as error:
            raise SayableError(f"{row.place}: {error}.") from None
        replies = [Reply(one.text, systems.setdefault(one.config.casefold(), one.config)) for one in (pair.a, pair.b)]
        a, b = map(_repaired, replies) if repair else replies
        pair = Pair(pair.prompt, a, b, pair.conversation)
        if not (pair.a.presented.strip() and pair.b.presented.strip()):
            left_out["with an empty reply"] += 1
        elif pair.a.presented.split() == pair.b.presented.split():
            left_out["with the same reply twice"] += 1
        elif pairs.setdefault(pair.id, pair) is not pair:
            left_out["seen before"] += 1
    if left_out:
        say(f"Rows left out: {', '.join(f'{count} {reason}' for reason, count in left_out.items())}.")
    if not pairs:
        raise SayableError(f"{path} holds no pairs. It needs a row with a prompt and two different replies.")
    return list(pairs.values())


def _pair(row: Row, columns: Sequence[str] | None) -> Pair:
    if not isinstance(row.value, dict):
        raise BadRow("a row needs a `prompt` and two replies, `a` and `b`")
    fields = Fields(row.value)
    columns = columns or _usual_columns(fields)
    names = [_for_side(_REPLY, column) if column in SIDES else (plain_name(column),) for column in columns]
    if not all(map(fields.has, names)):
        raise BadRow(
            f"no replies under {' and '.join(f'`{name}`' for name in columns)}; the row has "
            f"{', '.join(f'`{name}`' for name in fields.names[:8])}. Name the two with --columns"
        )

    rest = {name: value for name, value in row.value.items() if plain_name(name) not in (*names[0], *names[1])}
    if columns == _TRL and not (fields.name(PROMPT) or fields.transcript()):
        example = _example(row)  # both sides are whole conversations
        a, b = Reply(example.chosen or "", "chosen"), Reply(example.rejected or "", "rejected")
    else:
        example = _example(Row(row.place, rest))
        a, b = (
            _reply(fields.get(name), fields.label(_for_side(_CONFIG, side)) or column)
            for name, side, column in zip(names, SIDES, columns, strict=True)
        )

    turns = [message["content"] for message in example.prompt if message["role"] != "system"]
    if max(len(a.text), len(b.text), sum(map(len, turns))) > MAX_CHARACTERS:
        raise BadRow(f"the prompt or a reply has more than {MAX_CHARACTERS:,} characters, too many to judge")
    return Pair(example.prompt, a, b, example.conversation)


def _usual_columns(row: Fields) -> tuple[str, str]:
    has_sides = all(row.has(_for_side(_REPLY, side)) for side in SIDES)
    return _TRL if row.has(("chosen",)) and not has_sides else SIDES


def _example(row: Row) -> Example:
    examples = read_examples([row])
    if not examples:
        raise BadRow("the user says nothing in the prompt")
    return examples[-1]


@functools.cache
def _for_side(nouns: tuple[str, ...], side: str) -> tuple[str, ...]:
    """Such as `model_a`, and `a.model` from a flattened table."""
    return tuple(name for noun in nouns for name in (noun + side, side + noun))


def _reply(value: object, config: str) -> Reply:
    if isinstance(value, str) and _REPLY_IN_A_CELL.match(value):
        value = parse_cell(value) or value
    if isinstance(value, dict):
        fields = Fields(value)
        if not fields.has(TEXT):
            raise BadRow("a reply must be text, or an object with `text` and `config`")
        value, config = fields.get(TEXT), fields.label(_CONFIG) or config
    messages = read_messages(value, "assistant")
    return Reply(messages[-1]["content"] if messages else "", " ".join(read_text(config).split()))


def _repaired(reply: Reply) -> Reply:
    # Under a name of its own, so that a report never pools what was heard with and without repair.
    return Reply(reply.text, f"{reply.config} + repair", sayable.speak(reply.text))
