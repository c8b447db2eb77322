"""Rows out of JSON, JSON Lines, CSV and plain text files, each with the line it starts on."""

import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.data.fields import CONVERSATION_ID, Fields, Row

MAX_FILE_BYTES = 2**30
_HEADER_SEARCH_ROWS = 20
_SPACE = re.compile(r"\s*")
_CAPTURE = re.compile(r"capture-\d{16}-[\w-]+\.jsonl")
_CAPTURE_FORMAT = 1
_DECODER = json.JSONDecoder()


def read_rows(path: Path) -> Iterator[Row]:
    if _CAPTURE.fullmatch(path.name):
        return _capture_rows(path)
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise SayableError(f"{path}: can't read this kind of file. Save it as one of {', '.join(READERS)}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SayableError(f"{path} is larger than 1 GiB. Take a sample of it.")
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SayableError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    return reader(_without_fence(re.sub(r"\r\n?", "\n", text)), str(path))


def _capture_rows(path: Path) -> Iterator[Row]:
    """A server may be writing the last row, or may have deleted the file since its folder was listed."""
    with suppress(FileNotFoundError):
        data = path.read_bytes()
        for row in _json_rows(data[: data.rfind(b"\n") + 1].decode("utf-8-sig", errors="replace"), str(path)):
            if isinstance(row.value, dict) and row.value.get("capture_format", _CAPTURE_FORMAT) != _CAPTURE_FORMAT:
                raise SayableError(f"{row.place}: a later release of Sayable captured this. Upgrade to read it.")
            yield row


def _without_fence(text: str) -> str:
    """A file pasted from a chat may still be inside its code fence. Lines keep their numbers."""
    opening = re.match(r"\s*```\w*(?=\n)", text)
    if opening and text.rstrip().endswith("\n```"):
        return "\n" * opening[0].count("\n") + text.rstrip()[opening.end() : -3]
    return text


def _json_rows(text: str, name: str) -> Iterator[Row]:
    """One reader for JSON and JSON Lines, since files carry either under both names."""
    line, counted = 1, 0
    for start, value in _json_values(text, name):
        line, counted = line + text.count("\n", counted, start), start
        yield Row(f"{name}, line {line}", value)


def _json_values(text: str, name: str) -> Iterator[tuple[int, object]]:
    start = _skip_space(text, 0)
    while start < len(text):
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _json_error(error, text, start, name) from None
        yield from _unwrap(text, start, value)
        start = _skip_space(text, end)


def _json_error(error: Exception, text: str, start: int, name: str) -> SayableError:
    line = text.count("\n", 0, start) + 1
    if not isinstance(error, json.JSONDecodeError):
        return SayableError(f"{name}, line {line}: the JSON is nested too deeply, or holds an endless number.")
    # A row that is cut short shows as a fault at the start of the next one.
    cut_short = error.lineno > line and error.colno == 1 and "\n" not in text[start : error.pos].rstrip()
    if cut_short:
        return SayableError(f"{name}, line {line}: not valid JSON: the row ends before its closing bracket.")
    cause = error.msg.removesuffix(" at")
    if text[error.pos :].startswith(("//", "/*", "#")):
        cause = "a comment"
    elif text[error.pos :].startswith(("]", "}")) and text[: error.pos].rstrip().endswith(","):
        cause = "a comma before the closing bracket"
    return SayableError(f"{name}, line {error.lineno}: not valid JSON: {cause} at column {error.colno}.")


def _unwrap(text: str, start: int, value: object) -> Iterator[tuple[int, object]]:
    """The rows in a JSON value: itself, its items, or the items under a wrapper such as {"data": [...]}."""
    if isinstance(value, list) and not _is_one_conversation(value):
        yield from _members(text, start)
    elif isinstance(value, dict) and (key := _wrapped_key(value)) is not None:
        members = _members(text, start)
        for (_, name), (position, rows) in zip(members, members, strict=True):
            if name == key:
                yield from _unwrap(text, position, rows)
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


def _is_one_conversation(items: list[object]) -> bool:
    first = Fields(items[0]) if items and isinstance(items[0], dict) else None
    return first is not None and first.is_turn() and not first.has(CONVERSATION_ID)


def _wrapped_key(value: dict[str, object]) -> str | None:
    lists = {key: items for key, items in value.items() if isinstance(items, list) and items}
    for key, items in lists.items():
        first = Fields(items[0]) if isinstance(items[0], dict) else None
        if first is not None and first.is_known() and not first.is_turn():
            return key
        if key.lower() in ("prompts", "questions") or (key.lower() in ("data", "rows", "items") and len(lists) == 1):
            return key
    return None


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _csv_rows(text: str, name: str) -> Iterator[Row]:
    if not text.strip():
        return
    csv.field_size_limit(MAX_FILE_BYTES)
    delimiter, header_line, header = _find_header(text, name)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            place = f"{name}, line {line}"
            if line > header_line and cells != header and any(cell.strip() for cell in cells):
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise SayableError(
                        f"{place}: {len(cells)} cells under a header of {len(header)}. "
                        f"Put quotes around a cell that holds {delimiter!r}."
                    )
                yield Row(place, dict(itertools.zip_longest(header, cells[: len(header)])))
            line = reader.line_num + 1
    except csv.Error as error:
        raise SayableError(f"{name}, line {line}: a quote isn't closed or doubled as CSV needs ({error}).") from None


def _find_header(text: str, name: str) -> tuple[str, int, list[str]]:
    """The first row that names known columns. It also settles the separator, which sniffing gets wrong on prose."""
    found = []
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for cells in itertools.islice(reader, _HEADER_SEARCH_ROWS):
            if Fields(dict.fromkeys(cells)).is_known():
                found.append((delimiter, reader.line_num, cells))
    if not found:
        raise SayableError(
            f"{name}, line 1: no header with known columns. Name them `prompt`, or `question` and `answer`, "
            "or `conversation_id`, `speaker` and `text`."
        )
    # A title such as "Questions" passes for a header of one column, so a wider one is preferred.
    delimiter, line, header = min(found, key=lambda item: (sum(map(bool, item[2])) < 2, item[1]))
    names = [cell.strip().casefold() for cell in header if cell.strip()]
    if repeated := next((cell for cell in names if names.count(cell) > 1), None):
        raise SayableError(f"{name}, line {line}: two columns are named `{repeated}`. Rename one.")
    # One column has no separator, so nothing made its writer quote a comma.
    return delimiter if len(header) > 1 else "\x1f", line, header


def _text_rows(text: str, name: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield Row(f"{name}, line {number}", line)


READERS: dict[str, Callable[[str, str], Iterator[Row]]] = {
    ".jsonl": _json_rows,
    ".ndjson": _json_rows,
    ".json": _json_rows,
    ".csv": _csv_rows,
    ".tsv": _csv_rows,
    ".txt": _text_rows,
}
