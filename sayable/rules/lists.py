"""List markers at the start of a line."""

import unicodedata
from typing import TYPE_CHECKING

from sayable.items import MARKER_END, begin_item, keep_marker, opening_word, rest_of_clause
from sayable.language import UNSPACED
from sayable.lexicon import ANSWER_OPENINGS, MONTHS, VERBS
from sayable.outline import Style
from sayable.rule import END, Match, rule
from sayable.rules.run_in import expect_marker
from sayable.rules.stops import BULLETS

if TYPE_CHECKING:
    from sayable.scanner import Scanner

_ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii", "xiii", "xiv", "xv"]
_HAN_NUMERALS = "一二三四五六七八九十"


# A sum's second line, or a phone number with its country code
@rule("+", r"\+(?= [$€£]?\d[\d.,]{0,12}+(?: \d\d|\r?[\n\f]))", line_start=True)
def plus_sign(scanner: "Scanner", match: Match) -> bool:
    if scanner.item_start is not None:
        return False
    scanner.say("+")
    return True


@rule(
    rf"\-*+–·・→➤➢➔▶○✓{BULLETS}",
    rf"\\?[-*+–·→○✓](?=[ \t\xa0])|-(?=\*\*\p{{L}}|\p{{Lu}}\p{{Ll}}{{2}})"
    rf"|[-*+](?=\r?[\n\f])|[・➤➢➔▶{BULLETS}](?=[^{BULLETS}])",
    line_start=True,
)
def bullet(scanner: "Scanner", match: Match) -> bool:
    alone = scanner.next_char in "\r\n" + END
    if not scanner.voice.started and not scanner.line.marked_up and not scanner.line.has_marker and alone:
        return False  # a symbol as the whole answer
    begin_item(scanner, Style.BULLET, 0)
    return True


@rule(r"\-", r"-(?=\p{L}{3})", line_start=True)
def tight_bullet(scanner: "Scanner", match: Match) -> bool:
    """With no space, "-flour" is an item after a colon or another item. Elsewhere it may be a flag or a suffix."""
    if scanner.line.in_code or (scanner.item_start is None and not scanner.voice.said.endswith(":")):
        return False
    begin_item(scanner, Style.BULLET, 0)
    return True


@rule(r"\[", r"\[(?P<tick>[ xX])\](?= )", line_start=True)
def check_box(scanner: "Scanner", match: Match) -> None:
    if not scanner.line.has_marker:
        begin_item(scanner, Style.BULLET, 0)
    for level in scanner.outline.levels[-1:]:
        level.has_boxes = True  # after a comma, "Done" would seem to be said of the item before
    if match["tick"] != " " and scanner.voice.english:
        scanner.voice.lead("Done: ")


@rule(
    f"0-9(０-９٠-٩۰-۹०-९①-⑳{_HAN_NUMERALS}",
    rf"\(?(?P<number>\d{{1,3}}){MARKER_END}"
    rf"|(?P<number>[0-9０-９]{{1,2}})(?P<mark>[.)](?=[{UNSPACED}]|\p{{Lu}}\p{{Ll}}{{2}}|\*\*\w)|[．、）](?=\D))"
    rf"|(?P<number>[{_HAN_NUMERALS}])(?P<mark>、)(?=[^{_HAN_NUMERALS}])"
    r"|(?P<number>[1-9])(?P<mark>\ufe0f?\u20e3)|(?P<number>[①-⑳])|(?P<number>[0-9]{1,2})(?=\f)",
    line_start=True,
)
def numbered(scanner: "Scanner", match: Match) -> bool:
    digits = match["number"]
    number = int(digits if digits.isdecimal() else unicodedata.numeric(digits))
    expected = scanner.outline.continued_by(Style.NUMBER, number)
    if scanner.table and scanner.table.in_row:
        return False
    if not expected and (number > 99 or (number != 1 and (match[0][0] == "(" or scanner.line.has_marker))):
        return False
    opening = opening_word(scanner)
    if opening is None and not (expected and scanner.item_start is not None):
        return False  # a number with nothing after it is an answer, unless the list was cut off there
    if opening in MONTHS and match["mark"] == "." and not expected and not scanner.voice.english:
        return False
    if number == 1:
        is_item = scanner.voice.started or opening not in ANSWER_OPENINGS - {"please"}
    else:
        is_item = expected or _looks_like_item(scanner, opening, f"{number + 1}.", f"{number - 1}.")
    if is_item or match["mark"] != ".":
        _ordered_item(scanner, match, Style.NUMBER, number, opening)
    else:
        keep_marker(scanner, match[0], Style.NUMBER, number)
    return True


@rule("A-Za-z(", rf"\(?(?P<letter>[A-Za-z]|[IVX]{{2,4}}|[ivx]{{2,4}}){MARKER_END}", line_start=True)
def lettered(scanner: "Scanner", match: Match) -> bool:
    letter = match["letter"].lower()
    place = ord(letter[0]) - ord("a") + 1
    roman = _ROMAN.index(letter) + 1 if letter in _ROMAN else 0
    if len(letter) == 1 and scanner.outline.continued_by(Style.LETTER, place):
        _ordered_item(scanner, match, Style.LETTER, place, "")
        return True
    if roman and scanner.outline.continued_by(Style.ROMAN, roman):
        _ordered_item(scanner, match, Style.ROMAN, roman, opening_word(scanner))
        return True
    could_be_initial = match["mark"] == "." and match["letter"].isupper()
    if letter not in ("a", "i") or (could_be_initial and scanner.line.has_marker):
        return False
    if (opening := opening_word(scanner)) is None:
        return False
    style, second = (Style.LETTER, "B.") if letter == "a" else (Style.ROMAN, "II.")
    if not could_be_initial or _looks_like_item(scanner, opening, second):
        _ordered_item(scanner, match, style, 1, opening)
    else:
        keep_marker(scanner, match[0], style, 1)
    return True


def _looks_like_item(scanner: "Scanner", opening: str | None, *next_markers: str) -> bool:
    """Tells "3. Drain it" from "42. That's the answer", and "A. Paris" from an initial."""
    introduced = scanner.voice.said.rstrip().endswith(":") or scanner.item_start is not None
    if introduced or scanner.emphasis or scanner.line.in_heading or opening in VERBS:
        return True
    clause = rest_of_clause(scanner)
    return clause.lstrip().startswith("**") or clause.rpartition("\n")[2] in next_markers


def _ordered_item(scanner: "Scanner", match: Match, style: Style, number: int, opening: str | None) -> None:
    level = begin_item(scanner, style, number, opening or "")
    if "*" in match[0] or "_" in match[0]:
        scanner.emphasis.clear()
    if level.items == 1 and style is not Style.ROMAN:
        expect_marker(scanner, style, number + 1, certain=True)


def _after_label(scanner: "Scanner") -> bool:
    return scanner.item_start is not None and scanner.emphasis_end == scanner.voice.length


@rule(r"\-–—", r"(?<= )(?:--?|[–—])(?= )", when=_after_label)
def dash_after_label(scanner: "Scanner", match: Match) -> bool:
    if not scanner.voice.last_word and scanner.voice.said[-1:].isdigit():
        return False  # a range or a difference
    scanner.voice.pause(",")
    return True
