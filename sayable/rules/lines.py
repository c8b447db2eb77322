"""Line ends, indentation, headings, quotes, horizontal rules and code blocks."""

from typing import TYPE_CHECKING

from sayable.kinds import Kind
from sayable.rule import END, Match, rule
from sayable.rules.stops import STOP
from sayable.spans import Until

if TYPE_CHECKING:
    from sayable.scanner import Scanner


@rule(r"\n\f", r"[\n\f]")
def line_end(scanner: "Scanner", match: Match) -> None:
    voice = scanner.voice
    blank = scanner.line_start and not scanner.has_marker
    in_item = scanner.item_start is not None
    voice.ending = match[0] == END
    if scanner.table:
        scanner.table.end_line(scanner, last=(blank and not scanner.marked_up) or voice.ending)
    if scanner.in_heading or (in_item and voice.ending):
        scanner.end_block()
    elif not voice.ending:
        if blank:
            voice.may_pause("paragraph")
            scanner.emphasis.clear()
        elif in_item or scanner.marked_up:
            voice.may_pause("paragraph" if scanner.bars else "line")
        if in_item:
            voice.cut()
        voice.space("\n")
    scanner.line_start = True
    scanner.after_blank = blank
    scanner.indent = 0
    scanner.marked_up = scanner.has_marker = scanner.in_heading = scanner.in_code = False
    scanner.run_in = None
    scanner.bars_above, scanner.bars = scanner.bars, []
    scanner.stop = STOP


@rule(r" \t\r\xa0", r"[ \t\r]+|\xa0", line_start=True)
def indentation(scanner: "Scanner", match: Match) -> None:
    if not scanner.has_marker:
        scanner.indent += len(match[0]) + 3 * match[0].count("\t")
    scanner.voice.space(match[0])


# "#1", "#sale" and "# of guests" are not headings.
@rule("#", r"#{2,6}(?=[^#\d])|#(?=[\n\f]| (?=\P{Ll})| (?!(?:of|to|for|is|key) )\p{Ll}++\P{Ll})", line_start=True)
def heading(scanner: "Scanner", match: Match) -> bool:
    if match[0] == "#" and not scanner.voice.started and scanner.text[match.end()] == END:
        return False  # the keypad key, as a whole answer
    scanner.count(Kind.HEADING)
    scanner.end_block()
    scanner.outline.interrupt()
    scanner.in_heading = True
    return True


@rule("#", r"(?<= )#{1,6}(?= ?\r?[\n\f])", when=lambda scanner: scanner.in_heading)
def closing_hashes(scanner: "Scanner", match: Match) -> None:
    scanner.voice.cut()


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
    scanner.voice.pause("." if scanner.line_start else ",")
    if match[0].isascii():
        scanner.span = Until(f"(?=[^{match[0][0]}])")


# Three backticks around a few words on one line are inline code.
@rule(
    "`~",
    r"(?:(?P<fence>`{3,8}+)(?:[^`\n\f]{0,20}(?=[\n\f])|[^`\n\f]{21})|(?<!\S)(?P<fence>~{3,8}+)\w{0,16}\r?(?=[\n\f]))",
)
def code_block(scanner: "Scanner", match: Match) -> None:
    fence = match["fence"]
    if scanner.line_start:
        scanner.voice.pause()
    # A fence with a language after it opens a block inside this one.
    closer = Until(rf"{fence}{fence[0]}{{0,8}}+(?=[^a-z])")
    scanner.drop(Kind.TOOL_CALL if "tool" in match[0].lstrip(fence[0])[:5] else Kind.CODE, closer)
