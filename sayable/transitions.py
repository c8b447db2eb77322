"""The words that take the place of an English list's numbers."""

import re

from sayable.language import words_of
from sayable.lexicon import CHOICE_CUES, COUNTS, STEP_CUES, VERBS
from sayable.outline import Level

_STEPS = ("first", "then", "after that", "next")
# Rankings and choices aren't a sequence of actions, and a caller may answer "the second one".
_RANKS = (
    "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth",
)  # fmt: skip
_ONWARD = ("also", "next", "then")
_OWN_TRANSITIONS = {*_RANKS, "after", "afterwards", "finally", "firstly", "lastly", "next", "now", "step", "then"}
_ANNOUNCEMENT = re.compile(
    rf"\b({'|'.join(COUNTS)}|\d\d?) (?:[a-z-]+ ){{0,2}}"
    r"(?:steps|things|ways|tips|options|reasons|ideas|choices|points|examples|stages|parts|items|suggestions)\b"
)


def choose_wording(level: Level, lead_in: str, opening: str) -> None:
    """Decide how a list is told, from the sentence before it and the first word of its item."""
    cues = words_of(lead_in)
    is_choice = not CHOICE_CUES.isdisjoint(cues) or "you like" in lead_in
    is_steps = "steps" in cues or (not is_choice and (opening in VERBS or not STEP_CUES.isdisjoint(cues)))
    level.wording = _STEPS if is_steps else _RANKS
    if (is_steps or not is_choice) and (announced := _ANNOUNCEMENT.search(lead_in.lower())):
        level.announced = COUNTS.get(announced[1]) or int(announced[1])


def transition(level: Level, opening: str) -> str:
    """The words for the list's newest item: none where the item brings its own."""
    number = level.items  # not its own number, since a list may count from 0 or number every item 1
    if opening in _OWN_TRANSITIONS:
        return ""
    if number == level.announced > 2:
        return "finally"
    if level.wording is _RANKS:
        return _RANKS[number - 1] if number <= len(_RANKS) else _ONWARD[number % len(_ONWARD)]
    return _STEPS[0] if number == 1 else _STEPS[1 + (number - 2) % 3]
