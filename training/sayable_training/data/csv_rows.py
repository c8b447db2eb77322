"""Rows out of tables, as spreadsheets and databases export them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sayable.errors import SayableError
from sayable_training.data.fields import Fields, LostText, Row, plain_name

_HEADER_SEARCH_ROWS = 20
_LONGEST_NAME = 64
_NOTHING = ("NULL", "\\N", "NaN", "nan", "NA", "N/A", "n/a")  # how databases, pandas and R write an empty cell
_ERRORS = ("#NAME?", "#REF!", "#VALUE!", "#ERROR!", "#N/A")
_NO_DATA = re.compile(r"[\s\0:-]*|\s*+(grand )?totals?\W*+\d[\W\d]*+", re.IGNORECASE)  # a gap, a rule, or sums
_SENTENCE = re.compile(r"[.?!]\s*$|(\S+\s+){4}\S")


class Header(NamedTuple):
    delimiter: str
    line: int
    cells: list[str]


def csv_rows(text: str, name: str) -> Iterator[Row]:
    if not text.strip():
        return
    found = find_header(text)
    if found is None:
        raise SayableError(
            f"{name}, line 1: no header with known columns. Name them `prompt`, or `question` and `answer`, "
            "or `conversation_id`, `speaker` and `text`."
        )
    delimiter, header_line, header = found
    names = Counter(filter(None, map(plain_name, header)))
    if repeated := next((cell for cell in header if names[plain_name(cell)] > 1), None):
        raise SayableError(f"{name}, line {header_line}: two columns are named `{repeated.strip()}`. Rename one.")
    for line, cells in _records(text, name, delimiter):
        place = f"{name}, line {line}"
        if line <= header_line or _NO_DATA.fullmatch(" ".join(cells)):
            continue
        if max(map(len, cells)) <= _LONGEST_NAME and set(filter(None, map(plain_name, cells))) == names.keys():
            header = cells  # of the next file, where several were joined
        elif any(cell.strip() for cell in cells[len(header) :]):
            raise SayableError(
                f"{place}: {len(cells)} cells under a header of {len(header)}. "
                f"Put quotes around a cell that holds {delimiter!r}."
            )
        else:
            yield Row(place, dict(itertools.zip_longest(header, map(_value, cells[: len(header)]))))


def find_header(text: str) -> Header | None:
    """The first row that names known columns. It also settles the separator, which sniffing gets wrong on prose."""
    csv.field_size_limit(2**31 - 1)
    found = []
    for delimiter in ",;\t|":
        reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True)
        widths = set()
        for cells in itertools.islice(reader, _HEADER_SEARCH_ROWS):
            width = sum(map(bool, cells))
            # Under a header that we don't know, a row such as "How do I pay?,question" is data.
            is_data = width in widths and any(_SENTENCE.search(cell[:200]) for cell in cells)
            if Fields(dict.fromkeys(cells)).is_known() and not is_data:
                # One column has no separator, so nothing made its writer quote a comma.
                found.append((width < 2, Header(delimiter if len(cells) > 1 else "\x1f", reader.line_num, cells)))
            widths.add(width)
    # A title such as "Questions" passes for a header of one column, so a wider one is preferred.
    return min(found, key=lambda item: (item[0], item[1].line))[1] if found else None


def _records(text: str, name: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the line that it starts on."""
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise SayableError(f"{name}, line {line}: a quote isn't closed or doubled as CSV needs ({error}).") from None


def _lines(text: str) -> Iterator[str]:
    """StringIO would copy the whole text, at four bytes a character."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _value(cell: str) -> str:
    return "" if cell in _NOTHING else LostText(cell) if cell in _ERRORS else cell
