"""Rows out of plain text: one prompt a line, or transcripts of calls."""

import itertools
import re
from collections.abc import Iterator

from sayable.errors import SayableError
from sayable_training.data.csv_rows import csv_rows, find_header
from sayable_training.data.fields import PROMPT, Row, plain_name
from sayable_training.data.json_rows import json_rows
from sayable_training.data.labelled_text import is_transcript

_JSON = re.compile(r"""\s*(\{\s*"|\[\s*["{\[])""")  # a transcript's "[00:01]" is none
_ANSWER = re.compile(r"^[ \t]*+(Q|Question)\d*:.*+\s++(A|Answer)\d*:", re.MULTILINE)
_MARKER = re.compile(r"\s*+(\d+[.)]|[-*•]|(Q|User|Customer|Caller):)\s+")
_CALL_HEADING = re.compile(r"(?i)(\A\s*+|(?<=\n\n))[-=#* ]*+(call|conversation|chat|session)( id)?[ #:]++[\w-]{0,40}\d")


def text_rows(text: str, name: str) -> Iterator[Row]:
    # Excel saves its tables as .txt too, and Notepad adds that ending to any file.
    if _JSON.match(text):
        return json_rows(text, name)
    if (header := find_header(text.lstrip().partition("\n")[0])) and _is_a_table(header.cells):
        return csv_rows(text, name)
    if _ANSWER.search(text):
        raise SayableError(f"{name} holds questions with answers. Save it as CSV, under `question` and `answer`.")
    return transcript_rows(text, name) if is_transcript(text) else _prompt_rows(text, name)


def transcript_rows(text: str, name: str) -> Iterator[Row]:
    """A row for each call. Other text has none."""
    if not is_transcript(text):
        return
    # Only a file that opens with a heading has them. Elsewhere, "Call 911" is something that was said.
    starts = [heading.start() for heading in _CALL_HEADING.finditer(text)] if _CALL_HEADING.match(text) else [0]
    line = 1
    for start, end in itertools.pairwise([*starts, len(text)]):
        yield Row(f"{name}, line {line}", {"transcript": text[start:end]})
        line += text.count("\n", start, end)


def _is_a_table(cells: list[str]) -> bool:
    """Not so for a first prompt such as "Hello, question, how do I pay?"."""
    return len(cells) > 1 and all(re.fullmatch(r"[\w #]{0,30}", cell) for cell in cells)


def _prompt_rows(text: str, name: str) -> Iterator[Row]:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if lines and plain_name(lines[0][1]) in PROMPT:
        del lines[0]
    is_list = all(_MARKER.match(line) for _, line in lines)
    for number, line in lines:
        yield Row(f"{name}, line {number}", _MARKER.sub("", line, count=1) if is_list else line)
