"""The scanner's rules, in the order in which they are tried."""

import re
from functools import lru_cache

from sayable.rule import Match, Rule
from sayable.rules import emphasis, formulas, leaks, lines, links, lists, run_in, symbols, tables, tags
from sayable.rules.stops import STOP

__all__ = ["OPENING", "RULES", "STOP", "compile_rules", "rules_for"]

# A module's rules keep the order in which it defines them. Earlier modules know the more particular shapes.
RULES = [
    value
    for module in (leaks, tables, lines, lists, run_in, formulas, tags, links, emphasis, symbols)
    for value in vars(module).values()
    if isinstance(value, Rule)
]
OPENING = 3


def compile_rules() -> None:
    """Rules compile on first use. A server calls this as it starts, so that no caller waits for that."""
    for rule in RULES:
        rule.match("")


@lru_cache(maxsize=8192)
def rules_for(opening: str, line_start: bool) -> tuple[tuple[Rule, "Match | None"], ...]:
    """The rules that may apply to text with these first characters, each with its match if they settle it.

    Replies open their markup in few ways, so most rules are decided here, once, with no pattern run for the reply.
    """
    candidates: list[tuple[Rule, Match | None]] = []
    for rule in _opening_with(opening[0]):
        if rule.line_start and not line_start:
            continue
        if rule.looks_behind:
            candidates.append((rule, None))
        elif match := rule.match(opening, partial=True):
            candidates.append((rule, match if match.end() < OPENING else None))
    return tuple(candidates)


@lru_cache(maxsize=4096)
def _opening_with(char: str) -> tuple[Rule, ...]:
    return tuple(rule for rule in RULES if re.match(f"[{rule.first}]", char))
