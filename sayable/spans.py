"""Stretches of any length that are dropped or passed on whole. No rule applies inside, and nothing piles up."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

import regex

from sayable.rule import END

if TYPE_CHECKING:
    from sayable.scanner import Scanner


class Span(Protocol):
    def advance(self, scanner: "Scanner") -> bool:
        """Consume what has come, and say whether the span is over."""


@lru_cache(maxsize=256)
def _closer(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(rf"{pattern}|(?=\f)")


class Until:
    """Everything up to and including a closing pattern."""

    def __init__(self, closer: str, *, spoken: bool = False) -> None:
        self._closer = _closer(closer)
        self._spoken = spoken

    def advance(self, scanner: "Scanner") -> bool:
        found = self._closer.search(scanner.text, scanner.position, partial=True)
        over = found is not None and not found.partial
        end = len(scanner.text) if found is None else found.end() if over else found.start()
        scanner.consume(end, spoken=self._spoken)
        return over


class Bracketed:
    """Everything up to the bracket that closes the first one: JSON, or the arguments of a call."""

    _IN_CALL = re.compile(r"""[][(){}"'\f]""")
    # In data, any character that JSON has no use for shows that this was prose after all.
    _IN_DATA = re.compile(r"[^ \t\r\n0-9,:.+\-eEtrufalsn]")
    _IN_STRING = re.compile(r"""["'\\\f]""")

    def __init__(self, *, spoken: bool = False, depth: int = 0) -> None:
        self._spoken = spoken
        self._depth = depth
        self._quote = ""
        self._escaped = False

    def advance(self, scanner: "Scanner") -> bool:
        end, over = self._read(scanner.text, scanner.position)
        scanner.consume(end, spoken=self._spoken)
        return over

    def _read(self, text: str, position: int) -> tuple[int, bool]:
        outside = self._IN_DATA if self._spoken else self._IN_CALL
        while position < len(text):
            if self._escaped and text[position] != END:
                self._escaped = False
                position += 1
            found = (self._IN_STRING if self._quote else outside).search(text, position)
            if not found:
                break
            char, position = found[0], found.end()
            if char == END or (self._spoken and not self._quote and char not in '[]{}"'):
                return found.start(), True
            if self._quote:
                self._escaped = char == "\\"
                self._quote = "" if char == self._quote else self._quote
            elif char in "\"'":
                self._quote = char
            else:
                self._depth += 1 if char in "[({" else -1
                if self._depth <= 0:
                    return position, True
        return len(text), False
