"""What a rule is. The rules themselves are in `sayable.rules`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import regex

if TYPE_CHECKING:
    from sayable.scanner import Scanner

Match: TypeAlias = "regex.Match[str]"
Action: TypeAlias = "Callable[[Scanner, Match], bool | None]"
Guard: TypeAlias = "Callable[[Scanner], object]"

# The scanner puts a form feed after the last character, so that patterns can tell a reply's end, as `\f`.
END = "\f"
# How far a rule may read before it knows that it applies. With the white space before it, 32 characters wait at most.
AMBIGUOUS = 29
# How far a rule may read into something that it rewrites as a whole: an address, a formula, a table's header.
CONSTRUCT = 1024


class Undecided(Exception):
    """A rule can't tell yet. It is tried again when more text has come."""


@dataclass(frozen=True, eq=False)
class Rule:
    """When `pattern` matches at the scanner's position, the match is consumed and `action` runs.

    While the text so far could still grow into a match, the scanner waits. So a pattern must match only once no
    further text could change the match: end a repeat with a look-ahead for the character that stops it.
    The match may be one that was kept from another text, so an action takes positions from the scanner.
    """

    first: str  # a character class for the first character
    pattern: str
    action: Action  # returns False to leave the text to the next rule
    when: "Guard | None"
    line_start: bool
    reach: int

    @cached_property
    def match(self) -> "Callable[..., Match | None]":
        # Compiled on first use, since most replies need few rules and the command should start quickly.
        return regex.compile(self.pattern).match

    @property
    def looks_behind(self) -> bool:
        return "(?<" in self.pattern or r"\b" in self.pattern


def rule(
    first: str, pattern: str, *, when: "Guard | None" = None, line_start: bool = False, reach: int = AMBIGUOUS
) -> Callable[[Action], Rule]:
    return lambda action: Rule(first, pattern, action, when, line_start, reach)
