"""The bundled rules, one a file. A user's own is such a file on PYTHONPATH."""

import importlib
from collections.abc import Iterable

from sayable.errors import SayableError
from sayable_training.minimal.rule import Rule
from sayable_training.minimal.rules import adverb, politeness, pronoun, tense, voice

RULES = {module.RULE.name: module.RULE for module in (pronoun, voice, tense, politeness, adverb)}


def find_rules(names: Iterable[str]) -> list[Rule]:
    """Bundled rules by name, and the user's own as `module:NAME`."""
    rules = [RULES.get(name) or _own_rule(name) for name in dict.fromkeys(names)]
    if len({rule.name for rule in rules}) < len(rules):
        raise SayableError("two rules have the same name. Give your own rule another `name`.")
    return rules


def _own_rule(name: str) -> Rule:
    module, _, attribute = name.partition(":")
    remedy = f"Use {', '.join(RULES)}, or module:RULE with the module on PYTHONPATH."
    try:
        rule = getattr(importlib.import_module(module), attribute) if attribute else None
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise SayableError(f"{name} is not a rule ({error}). {remedy}") from error
    if not isinstance(rule, Rule):
        raise SayableError(f"{name} is not a rule. {remedy}")
    return rule
