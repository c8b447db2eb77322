"""Lists that are run into one line. Here a number with a full stop may as well end a sentence, so doubt keeps it."""

import re
from typing import TYPE_CHECKING

from sayable.items import MARKER_END, begin_item, keep_marker, lead_in, opening_word, rest_of_clause
from sayable.kinds import Kind
from sayable.language import UNSPACED, words_of
from sayable.lexicon import ANSWER_OPENINGS, BEFORE_LISTS, BEFORE_ORDINALS, LIST_CUES, MONTHS, VALUE_WORDS, VERBS
from sayable.outline import Style
from sayable.rule import Match, rule
from sayable.rules.stops import BULLETS, STOP_AT_LETTERS

if TYPE_CHECKING:
    from sayable.scanner import Scanner

_ANNOUNCING_PHRASE = re.compile(r"^to |\b(?:this|that) order|\bhow(?: to|:)|\bhere are|\b(?:do|try|can|this):\s*$")
_SECOND_MARKER = re.compile(r"(\w*)[,;]?(?<!:) 2\.$")
_NAME_IN_SENTENCE = re.compile(r"\b[a-z]+ [A-Z]\w*$")
_END = rf"(?:{MARKER_END}|[.、](?=[{UNSPACED}]))"


def expect_marker(scanner: "Scanner", style: Style, number: int, *, certain: bool) -> None:
    scanner.line.run_in = (chr(ord("a") + number - 1) if style is Style.LETTER else str(number), certain)
    if style is Style.LETTER:
        scanner.stop = STOP_AT_LETTERS


def _expects_marker(scanner: "Scanner") -> bool:
    if not scanner.line.run_in or scanner.line.at_start or scanner.line.in_code:
        return False
    marker, certain = scanner.line.run_in
    if scanner.text[scanner.position].lower() not in (marker[0], "("):
        return False
    voice = scanner.voice
    if voice.paused or not certain:
        return voice.paused and not voice.said.rstrip().endswith(":")
    # "Set it to 2." and "Then install Python 2." end in a value.
    ends_in_value = voice.last_word in VALUE_WORDS or (marker == "2" and _NAME_IN_SENTENCE.search(voice.said[-32:]))
    return not ends_in_value and not voice.in_parentheses


@rule("0-9(b-zB-Z", rf"(?<![^ \t。，；])\(?(?P<marker>[0-9]{{1,2}}|[b-zB-Z]){_END}", when=_expects_marker)
def next_marker(scanner: "Scanner", match: Match) -> bool:
    marker = match["marker"].lower()
    if not scanner.line.run_in or marker != scanner.line.run_in[0]:
        return False
    if (opening := opening_word(scanner)) is None and not scanner.voice.paused:
        return False
    style, number = (Style.NUMBER, int(marker)) if marker.isdigit() else (Style.LETTER, ord(marker) - ord("a") + 1)
    begin_item(scanner, style, number, opening or "", run_in=True)
    expect_marker(scanner, style, number + 1, certain=True)
    return True


def _may_open_list(scanner: "Scanner") -> bool:
    if scanner.line.at_start or scanner.table:
        return False
    voice = scanner.voice
    return (voice.said.rstrip()[-1:] in ".!?:：。" or voice.last_word in BEFORE_LISTS) and not voice.in_parentheses


@rule("1(aA", rf"(?<![^ \t：。])(?:\(?1{_END}|(?<=[.!?:] )\(?[aA]\)(?= )|\(a\)(?= ))", when=_may_open_list)
def first_marker(scanner: "Scanner", match: Match) -> bool:
    style = Style.NUMBER if "1" in match[0] else Style.LETTER
    opening = opening_word(scanner)
    if opening is None or opening in MONTHS or _is_counting(scanner, match):
        return False
    is_instruction = opening in VERBS and not scanner.voice.said.rstrip().endswith((":", "?"))
    is_announced = _is_announced(scanner) and opening not in ANSWER_OPENINGS
    certain = match["mark"] != "." or is_instruction or is_announced or _reads_on(rest_of_clause(scanner))
    if certain:
        begin_item(scanner, style, 1, opening, run_in=True)
    else:
        # "Tickets left: 1. Book now." or "Reset: 1. Unplug it." With a comma, the number serves for both.
        keep_marker(scanner, "1," if opening in VERBS else match[0], style, 1)
    expect_marker(scanner, style, 2, certain=certain)
    return True


def _is_counting(scanner: "Scanner", match: Match) -> bool:
    """As in "1. 2. 3." and "3. 2. 1. Go!"."""
    return match["mark"] == "." and (scanner.voice.said.rstrip().endswith(" 2.") or rest_of_clause(scanner) == " 2.")


def _is_announced(scanner: "Scanner") -> bool:
    sentence = lead_in(scanner).lower()
    if "number of" in sentence:
        return False
    return not LIST_CUES.isdisjoint(words_of(sentence)) or _ANNOUNCING_PHRASE.search(sentence) is not None


def _reads_on(clause: str) -> bool:
    """No sentence starts in lower case, and "Oslo 2." goes on counting where "Away: 2." and "press 2." don't."""
    second = _SECOND_MARKER.search(clause)
    return clause.lstrip()[:1].islower() or (second is not None and second[1].lower() not in VALUE_WORDS)


def _no_list_open(scanner: "Scanner") -> bool:
    return not (scanner.line.run_in or scanner.table or scanner.line.at_start)


@rule("2", r"(?<=\b(?P<before>\w*)\W? \(?1[.)] [^\n]{1,200}[.;] )2[.)](?= [^\s\d])", when=_no_list_open)
def late_second_marker(scanner: "Scanner", match: Match) -> bool:
    """In "You may 1. Call us. 2. Write.", only the second marker shows that there is a list."""
    opening = opening_word(scanner) or ""
    if match["before"].lower() in VALUE_WORDS | BEFORE_ORDINALS or opening in MONTHS:
        return False
    rest_of_clause(scanner)  # all reading ahead comes before the outline changes
    scanner.outline.suspect(Style.NUMBER, 1, scanner.line.indent)
    begin_item(scanner, Style.NUMBER, 2, opening, run_in=True)
    expect_marker(scanner, Style.NUMBER, 3, certain=True)
    return True


def _expects_dash(scanner: "Scanner") -> bool:
    return scanner.line.run_in == ("-", True) or (not scanner.line.at_start and scanner.voice.said.endswith(":"))


@rule(r"\-", r"(?<= )-(?= [\p{L}*])", when=_expects_dash)
def dash(scanner: "Scanner", match: Match) -> None:
    begin_item(scanner, Style.BULLET, 0, run_in=True)
    scanner.line.run_in = ("-", True)


@rule(BULLETS, rf"[{BULLETS}]{{1,24}}+(?=[^{BULLETS}])|[{BULLETS}]{{25}}")
def bullet(scanner: "Scanner", match: Match) -> None:
    if len(match[0]) > 1:
        scanner.drop(Kind.SYMBOL)  # a masked number, or a bar
    else:
        begin_item(scanner, Style.BULLET, 0, run_in=True)
