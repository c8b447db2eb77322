"""How a list item is spoken: the pause that ends what came before, and the words that lead into it."""

import re
from typing import TYPE_CHECKING

from sayable.language import englishness
from sayable.lexicon import COMMON_WORDS, ENGLISH_WORDS, VERBS
from sayable.outline import Level, Style
from sayable.transitions import choose_wording, transition

if TYPE_CHECKING:
    from sayable.scanner import Scanner

# What follows a marker's number or letter, with any emphasis that closes around it.
MARKER_END = r"[*_]{0,3}\\?(?P<mark>[.)])[*_]{0,3}(?=\s)"

_FIRST_WORD_END = re.compile(r"[A-Za-zÀ-ž][^A-Za-zÀ-ž'’]|[^\sA-Za-zÀ-ž*_'’\"“\[]|[\n\f]")
_WORD = re.compile("[A-Za-zÀ-ž][A-Za-zÀ-ž'’]*")
_CLAUSE_END = re.compile(r"[.!?。\f]")
_CUT_WORD = re.compile(r"(?<= )[a-z]{1,4}$")
_SENTENCE_BREAK = re.compile(r"[.!?]\s+(?=\S)")
_SHORT_PHRASE = re.compile(r" ?[^\s,:;.]+(?: [^\s,:;.]+){0,3}")
_MENU = re.compile(r"(?i)\b(?:press|dial|reply with):|\b(?:choose|dial|enter|press|say|select|with) (?:a|the) number\b")
_LONGEST_SERIES = 6


def opening_word(scanner: "Scanner") -> str | None:
    """The word after a marker, in lower case. Empty if something else is there, and None if nothing is."""
    ahead = scanner.ahead(_FIRST_WORD_END)
    if word := _WORD.search(ahead):
        return word[0].lower().replace("’", "'")
    return "" if ahead.strip(" \t\r\n\f*_") else None


def rest_of_clause(scanner: "Scanner") -> str:
    return scanner.ahead(_CLAUSE_END)


def lead_in(scanner: "Scanner") -> str:
    """The sentence that was last said."""
    return _SENTENCE_BREAK.split(scanner.voice.said[-160:])[-1]


def keep_marker(scanner: "Scanner", marker: str, style: Style, number: int) -> None:
    """A doubtful marker stays as written. If the next one does come, the list is counted and that one is rewritten."""
    scanner.say(re.sub(r"[*_\\]", "", marker))
    scanner.outline.suspect(style, number, scanner.line.indent)


def begin_item(scanner: "Scanner", style: Style, number: int, opening: str = "", *, run_in: bool = False) -> Level:
    """Open an item. `opening` is its first word, which a numbered item's transition depends on."""
    outline, voice = scanner.outline, scanner.voice
    worded = style in (Style.NUMBER, Style.ROMAN) and not scanner.table
    # Reading ahead may have to wait for text, so it comes before any change of state.
    continues = worded and any(level.wording and level.goes_on_to(number) for level in outline.levels)
    english = continues or (worded and _is_english(scanner, opening))
    introduction = lead_in(scanner) if english and not continues else ""

    before = outline.levels[-1] if outline.levels and scanner.item_start is not None else None
    indent = before.indent if run_in and before and before.style is style else scanner.line.indent
    titled = scanner.line.in_heading or (bool(scanner.emphasis) and not run_in)
    level = outline.add(style, number, indent, titled=titled)
    if scanner.table and scanner.table.in_row:
        voice.pause(",")
        return level

    joined = level.items > 1 and voice.last_word in ("and", "or")
    if not joined and (level.items > 1 or not run_in):
        voice.pause(_pause_before(scanner, level, before, run_in))
    elif not joined and style is Style.BULLET:
        voice.pause(",")
    else:
        voice.cut()
        voice.space(" ")
    scanner.item_start = voice.length
    scanner.line.has_marker = True

    if style is Style.LETTER:
        voice.lead(f"{chr(ord('A') + number - 1)}, ")  # a caller may answer with the letter
    elif worded and (level.first_number > 1 or not _inside_numbered_item(scanner)):
        # In a countdown the order doesn't give the number, a menu's numbers are keys to press, and other languages
        # get no English words.
        is_menu = level.items == 1 and _MENU.search(introduction) is not None
        level.keeps_numbers |= level.first_number > 1 or level.skipped or is_menu or not english
        if level.keeps_numbers:
            place = number if number != 1 or level.first_number != 1 else level.items
            voice.transition(f"{place}, ")
        else:
            if not level.wording:
                choose_wording(level, introduction, opening)
            _lead_with(scanner, transition(level, opening), opening, run_in)
    return level


def _is_english(scanner: "Scanner", opening: str) -> bool:
    said = scanner.voice.said[-120:]
    if opening in ENGLISH_WORDS and englishness(said) > 0:
        return True
    clause = _CUT_WORD.sub("", rest_of_clause(scanner))  # "lo" of "location" is not Spanish
    evidence = englishness(f"{said} {clause}")
    # An English reply may introduce a list in another language.
    return (evidence > 0 or (evidence == 0 and opening in VERBS)) and englishness(clause) > -2


def _inside_numbered_item(scanner: "Scanner") -> bool:
    """Two runs of "first, then", one inside the other, would lose the listener."""
    return any(
        (level.wording or level.keeps_numbers) and not level.interrupted for level in scanner.outline.levels[:-1]
    )


def _pause_before(scanner: "Scanner", level: Level, before: Level | None, run_in: bool) -> str:
    if level.items == 1:
        return "." if level.titled else ":"
    if run_in:
        return ","
    if level is not before or level.style is not Style.BULLET or level.has_boxes or scanner.item_start is None:
        return "."
    # Short bullets run as a series, with a full stop now and then so that speech can start.
    length = scanner.voice.length - scanner.item_start
    short = 0 < length <= 40 and _SHORT_PHRASE.fullmatch(scanner.voice.said[-length:])
    return "," if short and level.items % _LONGEST_SERIES != 1 else "."


def _lead_with(scanner: "Scanner", words: str, opening: str, run_in: bool) -> None:
    if not words:
        return
    mid_sentence = (run_in or not scanner.voice.paused) and not scanner.voice.said.rstrip().endswith((".", "!", "?"))
    # A label in bold may be a title, whose capitals stay.
    is_label = bool(scanner.emphasis) or scanner.text[scanner.position : scanner.position + 2] in (" *", " _")
    is_acronym = opening.upper() in scanner.text[scanner.position : scanner.position + len(opening) + 2]
    lower_next = opening in COMMON_WORDS and not (is_label or is_acronym or scanner.line.in_heading)
    scanner.voice.transition(f"{words if mid_sentence else words.capitalize()}, ", lower_next=lower_next)
