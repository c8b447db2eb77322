"""The scanner's rules, in the order in which they are tried."""

import re
from functools import lru_cache

from sayable.rule import Rule
from sayable.rules import emphasis, formulas, leaks, lines, links, lists, run_in, symbols, tables, tags
from sayable.rules.stops import STOP

__all__ = ["RULES", "STOP", "rules_for"]

# A module's rules keep the order in which it defines them. Earlier modules know the more particular shapes.
RULES = [
    value
    for module in (leaks, tables, lines, lists, run_in, formulas, tags, links, emphasis, symbols)
    for value in vars(module).values()
    if isinstance(value, Rule)
]


@lru_cache(maxsize=4096)
def rules_for(char: str, line_start: bool) -> tuple[Rule, ...]:
    return tuple(rule for rule in RULES if (line_start or not rule.line_start) and re.match(f"[{rule.first}]", char))
