"""Where examples come from: files, folders, hub data sets and the bundled set."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.data.example import Example
from sayable_training.data.fields import Row
from sayable_training.data.files import READERS, read_folder, read_rows
from sayable_training.data.selection import deduplicate
from sayable_training.data.shapes import read_examples

BUNDLED = "bundled"
Source = str | Path

_PACKAGE = Path(__file__).parent.parent
# The legal questions lie apart, since recipes train on all of `bundled`.
_BUNDLED_SETS = {BUNDLED: _PACKAGE / "bundled", f"{BUNDLED}:legal": _PACKAGE / "minimal" / "legal_questions.txt"}
_HUB_PREFIX = "hf:"
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(:[\w.-]*){0,2}")


def load_examples(source: Source | Sequence[Source] = BUNDLED, empty: list[str] | None = None) -> list[Example]:
    """Read and check one source or several, and remove duplicates.

    A source is a file, a folder of files, `bundled`, `bundled:legal`, or a hub data set as
    `OWNER/NAME[:CONFIG[:SPLIT]]`. For `empty`, see `read_examples`.
    """
    examples: list[Example] = []
    for one in [source] if isinstance(source, str | Path) else source:
        found = [example for rows in _row_sets(str(one)) for example in read_examples(rows, empty)]
        if not found and not empty:
            raise SayableError(f"{one} holds no prompts. It needs at least one row in which a user says something.")
        examples += found
    return deduplicate(examples)


def write_examples(examples: Iterable[Example], path: Path) -> None:
    """Write JSON Lines that both `load_examples` and TRL read."""
    write_rows((example.as_row() for example in examples), path)


def write_rows(rows: Iterable[object], path: Path) -> None:
    """Write JSON Lines. The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.tmp")
    with unfinished.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    unfinished.replace(path)


def _row_sets(source: str) -> Iterable[Iterator[Row]]:
    path = _BUNDLED_SETS.get(source) or Path(source).expanduser()
    if source.startswith(_HUB_PREFIX):
        return [_hub_rows(source.removeprefix(_HUB_PREFIX))]
    if path.is_dir():
        return read_folder(path)
    if path.exists():
        return [read_rows(path)]
    if _HUB_NAME.fullmatch(source) and path.suffix.lower() not in READERS and not path.parent.is_dir():
        return [_hub_rows(source)]
    raise SayableError(f"{source}: no such file or folder. A hub data set is named as {_HUB_PREFIX}OWNER/NAME.")


def _hub_rows(source: str) -> Iterator[Row]:
    import datasets  # takes a second or more, which files don't need to pay

    name, config, split = [*source.split(":"), "", ""][:3]
    try:
        rows = datasets.load_dataset(name, config or None, split=split or "train")
    except Exception as error:  # the hub's client, Arrow and each file format raise their own kinds
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise SayableError(f"can't load the data set {source}: {cause}") from error
    for number, row in enumerate(rows, 1):
        yield Row(f"{source}, row {number}", row)
