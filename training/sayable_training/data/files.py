"""Rows out of a file of any known kind, each with the line it starts on."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.data.csv_rows import csv_rows
from sayable_training.data.fields import Row
from sayable_training.data.json_rows import json_rows
from sayable_training.data.text_rows import text_rows, transcript_rows

MAX_FILE_BYTES = 2**30
READERS: dict[str, Callable[[str, str], Iterator[Row]]] = {
    ".jsonl": json_rows,
    ".ndjson": json_rows,
    ".json": json_rows,
    ".csv": csv_rows,
    ".tsv": csv_rows,
    ".txt": text_rows,
}

_CAPTURE = re.compile(r"capture-\d{16}-[\w-]+\.jsonl")
_CAPTURE_FORMAT = 1


def read_rows(path: Path) -> Iterator[Row]:
    if _CAPTURE.fullmatch(path.name):
        return _capture_rows(path)
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise SayableError(f"{path}: can't read this kind of file. Save it as one of {', '.join(READERS)}.")
    return reader(read_file(path), str(path))


def read_folder(folder: Path) -> Iterator[Iterator[Row]]:
    """The rows of each file directly in it."""
    files = [file for file in sorted(folder.iterdir()) if not (file.name.startswith(".") or file.is_dir())]
    readable = [file for file in files if file.suffix.lower() in READERS]
    if not readable:
        raise SayableError(f"{folder} holds no file that ends in {', '.join(READERS)}. Subfolders aren't read.")
    for file in readable:
        # Other text in a folder is more often a note than a list of prompts.
        yield transcript_rows(read_file(file), str(file)) if file.suffix.lower() == ".txt" else read_rows(file)


def read_file(path: Path) -> str:
    if path.is_dir() or not path.exists():
        raise SayableError(f"{path}: no such file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SayableError(f"{path} is larger than 1 GiB. Take a sample of it.")
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SayableError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    return _without_fence(_tidy(text))


def _tidy(text: str) -> str:
    """With one kind of line end, and without the byte-order marks of files that were joined."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def _capture_rows(path: Path) -> Iterator[Row]:
    """A server may be writing the last row, or may have deleted the file since its folder was listed."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return
    whole, _, last = _tidy(data.decode(json.detect_encoding(data), errors="replace")).rpartition("\n")
    with suppress(ValueError, RecursionError):
        json.loads(last)
        whole += f"\n{last}" if whole else last  # an editor left off the last line break
    for row in json_rows(whole, str(path)):
        if isinstance(row.value, dict) and row.value.get("capture_format", _CAPTURE_FORMAT) != _CAPTURE_FORMAT:
            raise SayableError(f"{row.place}: a later release of Sayable captured this. Upgrade to read it.")
        yield row


def _without_fence(text: str) -> str:
    """A file pasted from a chat may still be inside its code fence. Lines keep their numbers."""
    opening = re.match(r"\s*```\w*(?=\n)", text)
    if opening and text.rstrip().endswith("\n```"):
        return "\n" * opening[0].count("\n") + text.rstrip()[opening.end() : -3]
    return text
