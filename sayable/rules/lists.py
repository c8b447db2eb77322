"""List markers: at the start of a line, or run into one."""

import re
import unicodedata
from typing import TYPE_CHECKING

from sayable.items import begin_item, lead_in, opening_word, rest_of_clause
from sayable.kinds import Kind
from sayable.language import UNSPACED, words_of
from sayable.lexicon import LIST_CUES, MONTHS, VALUE_WORDS, VERBS
from sayable.outline import Style
from sayable.rule import END, Match, rule
from sayable.rules.stops import BULLETS, STOP_AT_LETTERS

if TYPE_CHECKING:
    from sayable.scanner import Scanner

_ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii", "xiii", "xiv", "xv"]
_OPENING_MARKER = re.compile(r"\(?(?:[1aA](?![\w ,]))|\($")
_ANNOUNCING_PHRASE = re.compile(
    r"^to |\b(?:this|that) order|\bhow(?: to|:)|\bwhat to|\bdo this|\b(?:can|need|are):?\s*$"
)
_SECOND_MARKER = re.compile(r"(\w*)[,;]?(?<!:) 2\.$")
_CLOSE = r"[*_]{0,3}\\?(?P<mark>[.)])[*_]{0,3}(?=\s)"


@rule(
    rf"\-*+–·・→➤➢➔▶○✓{BULLETS}",
    rf"\\?[-*+–·→○✓](?=[ \t\xa0])|-(?=\*\*\p{{L}}|\p{{Lu}}\p{{Ll}}{{2}})"
    rf"|[-*+](?=\r?[\n\f])|[・➤➢➔▶{BULLETS}](?=[^{BULLETS}])",
    line_start=True,
)
def bullet(scanner: "Scanner", match: Match) -> bool:
    alone = scanner.text[match.end()] in "\r\n" + END
    if not scanner.voice.started and not scanner.marked_up and not scanner.has_marker and alone:
        return False  # a symbol as the whole answer
    if match[0] in "○✓" and not scanner.voice.started:
        return False  # Pipecat's turn marks
    begin_item(scanner, Style.BULLET, 0)
    return True


@rule(r"\-", r"-(?=\p{L}{3})", line_start=True)
def tight_bullet(scanner: "Scanner", match: Match) -> bool:
    """With no space, "-flour" is an item after a colon or another item. Elsewhere it may be a flag or a suffix."""
    if scanner.in_code or (scanner.item_start is None and not scanner.voice.said.endswith(":")):
        return False
    begin_item(scanner, Style.BULLET, 0)
    return True


@rule(r"\[", r"\[(?P<tick>[ xX])\](?= )", line_start=True)
def check_box(scanner: "Scanner", match: Match) -> None:
    if not scanner.has_marker:
        begin_item(scanner, Style.BULLET, 0)
    if match["tick"] != " " and scanner.voice.english:
        scanner.voice.lead("Done: ")


@rule(
    r"0-9(０-９①-⑳",
    rf"\(?(?P<number>[0-9]{{1,3}}){_CLOSE}"
    rf"|(?P<number>[0-9０-９]{{1,2}})(?P<mark>[.)](?=[{UNSPACED}]|\p{{Lu}}\p{{Ll}}{{2}}|\*\*\w)|[．、）](?=\D))"
    r"|(?P<number>[1-9])(?P<mark>\ufe0f?\u20e3)|(?P<number>[①-⑳])|(?P<number>[0-9]{1,2})(?=\f)",
    line_start=True,
)
def numbered(scanner: "Scanner", match: Match) -> bool:
    digits = match["number"]
    number = int(digits if digits.isdecimal() else unicodedata.numeric(digits))
    expected = scanner.outline.continued_by(Style.NUMBER, number)
    if scanner.table and scanner.table.in_row:
        return False
    if not expected and (number > 99 or (number != 1 and (match[0][0] == "(" or scanner.has_marker))):
        return False
    opening = opening_word(scanner)
    if opening is None and not (expected and scanner.item_start is not None):
        return False  # a number with nothing after it is an answer, unless the list was cut off there
    if opening in MONTHS and match["mark"] == "." and not expected and not scanner.voice.english:
        return False
    if (
        expected
        or number == 1
        or match["mark"] != "."
        or _looks_like_item(scanner, opening, f"{number + 1}.", f"{number - 1}.")
    ):
        _ordered_item(scanner, match, Style.NUMBER, number, opening)
    else:
        _suspect(scanner, match, Style.NUMBER, number)
    return True


@rule("A-Za-z(", rf"\(?(?P<letter>[A-Za-z]|[IVX]{{2,4}}|[ivx]{{2,4}}){_CLOSE}", line_start=True)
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
    if letter not in ("a", "i") or (could_be_initial and scanner.has_marker):
        return False
    if (opening := opening_word(scanner)) is None:
        return False
    style, second = (Style.LETTER, "B.") if letter == "a" else (Style.ROMAN, "II.")
    if not could_be_initial or _looks_like_item(scanner, opening, second):
        _ordered_item(scanner, match, style, 1, opening)
    else:
        _suspect(scanner, match, style, 1)
    return True


def _looks_like_item(scanner: "Scanner", opening: str | None, *next_markers: str) -> bool:
    """Tells "3. Drain it" from "42. That's the answer", and "A. Paris" from an initial."""
    introduced = scanner.voice.said.rstrip().endswith(":") or scanner.item_start is not None
    if introduced or scanner.emphasis or scanner.in_heading or opening in VERBS:
        return True
    clause = rest_of_clause(scanner)
    return clause.lstrip().startswith("**") or clause.rpartition("\n")[2] in next_markers


def _suspect(scanner: "Scanner", match: Match, style: Style, number: int) -> None:
    """The marker stays as written. If the next one does come, the list is counted and that one is rewritten."""
    scanner.say(match[0].replace("*", "").replace("_", "").replace("\\", ""))
    scanner.outline.suspect(style, number, scanner.indent)


def _ordered_item(scanner: "Scanner", match: Match, style: Style, number: int, opening: str | None) -> None:
    level = begin_item(scanner, style, number, opening or "")
    if "*" in match[0] or "_" in match[0]:
        scanner.emphasis.clear()
    if level.items == 1 and style is not Style.ROMAN:
        _expect(scanner, style, number + 1, certain=True)


def _expect(scanner: "Scanner", style: Style, number: int, *, certain: bool) -> None:
    scanner.run_in = (chr(ord("a") + number - 1) if style is Style.LETTER else str(number), certain)
    if style is Style.LETTER:
        scanner.stop = STOP_AT_LETTERS


def _expects_marker(scanner: "Scanner") -> bool:
    if not scanner.run_in or scanner.line_start or scanner.in_code:
        return False
    marker, certain = scanner.run_in
    if scanner.text[scanner.position].lower() not in (marker[0], "("):
        return False
    voice = scanner.voice
    if voice.said.rstrip().endswith((".", ";", "!", "?", "。", "；")) or not certain:
        return voice.paused and not voice.said.rstrip().endswith(":")
    # "Set it to 2." and "Go to Terminal 2." end in a value.
    return voice.last_word not in VALUE_WORDS and not _in_parentheses(scanner) and voice.said[-1:] != ":"


@rule(
    "0-9(b-zB-Z",
    rf"(?<![^ \t。，；])\(?(?P<marker>[0-9]{{1,2}}|[b-zB-Z])(?:{_CLOSE}|[.、](?=[{UNSPACED}]))",
    when=_expects_marker,
)
def next_run_in(scanner: "Scanner", match: Match) -> bool:
    marker = match["marker"].lower()
    if not scanner.run_in or marker != scanner.run_in[0]:
        return False
    if (opening := opening_word(scanner)) is None and not scanner.voice.paused:
        return False
    style, number = (Style.NUMBER, int(marker)) if marker.isdigit() else (Style.LETTER, ord(marker) - ord("a") + 1)
    begin_item(scanner, style, number, opening or "", run_in=True)
    _expect(scanner, style, number + 1, certain=True)
    return True


def _may_open_run_in(scanner: "Scanner") -> bool:
    voice = scanner.voice
    if not _OPENING_MARKER.match(scanner.text, scanner.position):
        return False  # only a shortcut: most numbers and parentheses need no look at the sentence
    if scanner.line_start or scanner.table or _in_parentheses(scanner):
        return False
    if voice.said.rstrip()[-1:] in ".!?:：。" or voice.last_word in ("can", "could", "will"):
        return True
    return voice.last_word not in VALUE_WORDS | {"one"} and _announces_list(scanner)


def _announces_list(scanner: "Scanner") -> bool:
    sentence = lead_in(scanner).lower()
    return not LIST_CUES.isdisjoint(words_of(sentence)) or _ANNOUNCING_PHRASE.search(sentence) is not None


@rule(
    "1(aA",
    rf"(?<![^ \t：。])(?:\(?1(?:{_CLOSE}|[.、](?=[{UNSPACED}]))|(?<=[.!?:] )\(?[aA]\)(?= )|\(a\)(?= ))",
    when=_may_open_run_in,
)
def first_run_in(scanner: "Scanner", match: Match) -> bool:
    style = Style.NUMBER if "1" in match[0] else Style.LETTER
    opening = opening_word(scanner)
    if opening is None or opening in MONTHS:
        return False
    opens_sentence = scanner.voice.said.rstrip().endswith((".", "!"))
    certain = match["mark"] != "." or (opens_sentence and opening in VERBS) or _announces_list(scanner)
    certain = certain or _reads_as_item(rest_of_clause(scanner))
    if certain:
        begin_item(scanner, style, 1, opening, run_in=True)
    elif opening in VERBS:
        # "Tickets left: 1. Book now." or "Reset: 1. Unplug it." With a comma, the number serves for both.
        scanner.say("1,")
        scanner.outline.suspect(style, 1, scanner.indent)
    else:
        _suspect(scanner, match, style, 1)
    _expect(scanner, style, 2, certain=certain)
    return True


@rule("2", r"(?<=[ (]1[.)] [^\n]{1,200}[.;] )2[.)](?= \S)", when=lambda scanner: not (scanner.run_in or scanner.table))
def late_run_in(scanner: "Scanner", match: Match) -> None:
    """In "You can 1. Call us. 2. Write.", only the second marker shows that there is a list."""
    opening = opening_word(scanner) or ""
    rest_of_clause(scanner)  # all reading ahead comes before the outline changes
    scanner.outline.suspect(Style.NUMBER, 1, scanner.indent)
    begin_item(scanner, Style.NUMBER, 2, opening, run_in=True)
    _expect(scanner, Style.NUMBER, 3, certain=True)


def _reads_as_item(clause: str) -> bool:
    """No sentence starts in lower case, and "Oslo 2." goes on counting where "Away: 2." and "press 2." don't."""
    second = _SECOND_MARKER.search(clause)
    return clause.lstrip()[:1].islower() or (second is not None and second[1].lower() not in VALUE_WORDS)


def _dashes_run_in(scanner: "Scanner") -> bool:
    return scanner.run_in == ("-", True) or (not scanner.line_start and scanner.voice.said.endswith(":"))


@rule(r"\-", r"(?<= )-(?= [\p{L}*])", when=_dashes_run_in)
def run_in_dash(scanner: "Scanner", match: Match) -> None:
    begin_item(scanner, Style.BULLET, 0, run_in=True)
    scanner.run_in = ("-", True)


@rule(BULLETS, rf"[{BULLETS}]{{1,24}}+(?=[^{BULLETS}])|[{BULLETS}]{{25}}")
def run_in_bullet(scanner: "Scanner", match: Match) -> None:
    if len(match[0]) > 1:
        scanner.drop(Kind.SYMBOL)  # a masked number, or a bar
    else:
        begin_item(scanner, Style.BULLET, 0, run_in=True)


def _after_label(scanner: "Scanner") -> bool:
    return scanner.item_start is not None and scanner.emphasis_end == scanner.voice.length


@rule(r"\-–—", r"(?<= )(?:--?|[–—])(?= )", when=_after_label)
def dash_after_label(scanner: "Scanner", match: Match) -> bool:
    if not scanner.voice.last_word and scanner.voice.said[-1:].isdigit():
        return False  # a range or a difference
    scanner.voice.pause(",")
    return True


def _in_parentheses(scanner: "Scanner") -> bool:
    recent = scanner.voice.said[-80:]
    return recent.rfind("(") > recent.rfind(")")
