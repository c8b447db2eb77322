"""Line ends, indentation, headings, quotes, horizontal rules and code blocks."""

import re
from typing import TYPE_CHECKING

from sayable.kinds import Kind
from sayable.line import Line
from sayable.narrator import TURN_MARKS
from sayable.rule import END, Match, rule
from sayable.rules.stops import STOP
from sayable.spans import Until

if TYPE_CHECKING:
    from sayable.scanner import Scanner

# A line of a form or a receipt, such as "Date: May 5". The next line doesn't go on with its sentence.
_FIELD = re.compile(r"(?:[A-Z0-9][\w ]{0,24}:|[0-9:]{1,5}(?: ?[AP]M)? [-–]) [^\n!?]{1,48}$")


@rule(r"\n\f", r"[\n\f]")
def line_end(scanner: "Scanner", match: Match) -> None:
    voice = scanner.voice
    blank = scanner.line.at_start and not scanner.line.has_marker
    in_item = scanner.item_start is not None
    voice.ending = match[0] == END
    if scanner.table:
        scanner.table.end_line(scanner, last=(blank and not scanner.line.marked_up) or voice.ending)
    if scanner.line.in_heading or (in_item and voice.ending):
        scanner.end_block()
    elif not voice.ending:
        if blank:
            voice.may_pause("paragraph")
            scanner.emphasis.clear()
        elif in_item or scanner.line.marked_up or _FIELD.match(voice.said, voice.said.rfind("\n") + 1):
            voice.may_pause("paragraph" if scanner.line.bars else "line")
        if in_item:
            voice.cut()
        voice.space("\n")
    scanner.line = Line(blank, scanner.line.bars)
    scanner.stop = STOP


@rule(r" \t\r\xa0", r"[ \t\r]+|\xa0", line_start=True)
def indentation(scanner: "Scanner", match: Match) -> None:
    if not scanner.line.has_marker:
        scanner.line.indent += len(match[0]) + 3 * match[0].count("\t")
    scanner.voice.space(match[0])


@rule(TURN_MARKS, f"[{TURN_MARKS}]", line_start=True, when=lambda scanner: not scanner.voice.started)
def turn_mark(scanner: "Scanner", match: Match) -> None:
    """The line really starts after it."""
    scanner.voice.text(match[0])


# "#1", "#sale" and "# of guests" are not headings.
@rule("#", r"#{2,6}(?=[^#\d])|#(?=[\n\f]| (?=\P{Ll})| (?!(?:of|to|for|is|key) )\p{Ll}++\P{Ll})", line_start=True)
def heading(scanner: "Scanner", match: Match) -> bool:
    if match[0] == "#" and not scanner.voice.started and scanner.next_char == END:
        return False  # the keypad key, as a whole answer
    scanner.count(Kind.HEADING)
    scanner.end_block()
    scanner.outline.interrupt()
    scanner.line.in_heading = True
    return True


@rule("#", r"(?<= )#{1,6}(?= ?\r?[\n\f])", when=lambda scanner: scanner.line.in_heading)
def closing_hashes(scanner: "Scanner", match: Match) -> None:
    scanner.voice.cut()


@rule("#", r"(?<= )##(?= to )", when=lambda scanner: not scanner.line.at_start)
def hash_key_twice(scanner: "Scanner", match: Match) -> None:
    scanner.say(match[0])


@rule("#", r"#{2,6}(?= )|#{7}")
def stray_hashes(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.HEADING, Until("(?=[^#])"))


# "> 50 people" and ">= 3" compare.
@rule(">", r">(?=[^ =\d$€£-]| [^\d$€£]| \d\d?[.)] )", line_start=True)
def quote(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.QUOTE)
    scanner.voice.space(" ")


@rule(
    r"\-*_=+—",
    r"(?:[-*_=—] {0,2}){3,7}(?=\r?[\n\f])|(?:[-*_=—] {0,2}){8}|\+[-=]{3}|(?:--|==)(?=\r?\n)",
    line_start=True,
)
def horizontal_rule(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.RULE)
    scanner.end_block()
    scanner.span = Until(r"(?=[^-*_=—+| ])")


@rule(r"\-=\u2500-\u259f", r"(?<!\S)(?:---(?=[^>])|====)|[\u2500-\u259f]")
def divider(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.RULE)
    scanner.voice.pause("." if scanner.line.at_start else ",")
    if match[0].isascii():
        scanner.span = Until(f"(?=[^{match[0][0]}])")


@rule("`", r"```(?=[ .,][^`\n\f]{1,20}+[^`])", when=lambda scanner: scanner.voice.mid_phrase)
def fence_as_subject(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.CODE)


# One word with a digit or a dot in it, or a few lines of words and numbers that each open with a capital or a digit.
_ONE_WORD = r"(?=[^\n]*[\d.])\w[\w.@/+!-]{0,63}"
_LINE = r"[A-Z0-9+$](?:[\p{L}0-9 .,:/#-]|(?<!\w)\(\d{1,5}\)){0,40}+"
_FEW_LINES = rf"(?=[^`]*\d){_LINE}(?:\r?\n{_LINE}){{0,3}}"


@rule(
    "`",
    rf"```(?:te?xt|plaintext)?\r?\n(?P<value>{_ONE_WORD}|{_FEW_LINES})\r?\n```(?=[^`])",
    reach=128,
)
def fenced_value(scanner: "Scanner", match: Match) -> None:
    """Models put a booking reference, a password or a postal address in a block, so that it can be copied."""
    scanner.drop(Kind.CODE)
    scanner.rescan(", ".join(line.rstrip(" ,") for line in match["value"].splitlines()))


# Three backticks around a few words on one line are inline code.
@rule(
    "`~",
    r"(?:(?P<fence>`{3,8}+)(?:[^`\n\f]{0,20}(?=[\n\f])|[^`\n\f]{21})|(?<!\S)(?P<fence>~{3,8}+)\w{0,16}\r?(?=[\n\f]))",
)
def code_block(scanner: "Scanner", match: Match) -> None:
    fence = match["fence"]
    if scanner.line.at_start:
        scanner.voice.pause()
    # A fence with a language after it opens a block inside this one.
    closer = Until(rf"{fence}{fence[0]}{{0,8}}+(?=[^a-z])")
    scanner.drop(Kind.TOOL_CALL if "tool" in match[0].lstrip(fence[0])[:5] else Kind.CODE, closer)
