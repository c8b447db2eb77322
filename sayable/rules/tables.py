"""Tables, read row by row. Only the header is held; the rows stream."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING

from sayable.kinds import Kind
from sayable.rule import CONSTRUCT, Match, rule
from sayable.rules.symbols import CROSSES, TICKS, yes_or_no
from sayable.spans import Until

if TYPE_CHECKING:
    from sayable.scanner import Scanner

_DIVIDER = r"[ \t]*(?:\|[ :]*-+[ :]*[|\f]|:?-{2,}:? *\||\|?[ :-]*(?=\f))"
_LONGEST_REPEATED_HEADING = 60
_CELL_BREAK = re.compile(r"(?<!\\)\|")


class Table:
    """The headings of the open table, and the place in its row."""

    def __init__(self, headings: list[str], *, bordered: bool, headings_said: bool = False) -> None:
        self.in_row = False
        self.cell_start = -1  # how much had been said when the cell began
        self.headings = headings
        self._bordered = bordered
        self._rows = int(headings_said)
        self._column = 0

    @property
    def awaits_rows(self) -> bool:
        return not (self._rows or self.in_row)

    def begin_line(self, scanner: "Scanner") -> None:
        """Words open a line that has had no bar."""
        if self.in_row:
            return
        if self._bordered:
            self._end(scanner)
        else:
            self.begin_row(scanner)

    def begin_row(self, scanner: "Scanner") -> None:
        scanner.end_block()
        self.in_row = True
        self._column = 0
        self._name_cell(scanner)

    def next_cell(self, scanner: "Scanner") -> None:
        if not self.in_row:
            self.begin_row(scanner)
            return
        scanner.voice.may_pause("cell")
        scanner.voice.cut()
        scanner.voice.space(" ")
        self._column += 1
        self._name_cell(scanner)

    def end_line(self, scanner: "Scanner", *, last: bool) -> None:
        if self.in_row:
            scanner.voice.lead("")
            scanner.end_block()
            self.in_row = False
            self._rows += 1
        if last:
            self._end(scanner)

    def _name_cell(self, scanner: "Scanner") -> None:
        self.cell_start = scanner.voice.length
        heading = self.headings[self._column] if self._column < len(self.headings) else ""
        # The first column names the row, so its heading is needed only once.
        if self._rows and (not self._column or len(heading) > _LONGEST_REPEATED_HEADING):
            heading = ""
        scanner.voice.lead(heading and (f"{heading} " if heading[-1] in "?!" else f"{heading}: "))

    def _end(self, scanner: "Scanner") -> None:
        scanner.table = None
        if not self._rows and any(self.headings):
            scanner.voice.text(", ".join(filter(None, self.headings)))
            scanner.voice.pause()


def spoken_heading(scanner: "Scanner", cell: str) -> str:
    return scanner.aside(cell.replace("\\|", " ").strip(" #")).rstrip(".,;:")


def _headings(scanner: "Scanner", row: str) -> list[str]:
    cells = _CELL_BREAK.split(row.strip().removeprefix("|").removesuffix("|"))
    return [spoken_heading(scanner, cell) for cell in cells]


def _headings_above(scanner: "Scanner") -> list[str]:
    voice = scanner.voice
    starts = [len(voice.said) - (voice.length - bar) for bar in scanner.line.bars_above]
    cells = [voice.said[max(0, start) : max(0, end)] for start, end in pairwise([*starts, len(voice.said)])]
    return ["", *(cell.strip(" \r\n.,;:，") for cell in cells)]


def _at_cell_start(scanner: "Scanner") -> bool:
    return scanner.table is not None and scanner.table.in_row and scanner.table.cell_start == scanner.voice.length


def _outside_table(scanner: "Scanner") -> bool:
    return scanner.table is None


def _in_row(scanner: "Scanner") -> bool:
    return scanner.table is not None and scanner.table.in_row


@rule(r"|:\-", r"\|[ :]*-{2,}[ :]*[|\f]|\|[ :]*-{8}|\|:-|:?-{2,24}:? *\||\|[ :-]*(?=\f)", line_start=True)
def divider_row(scanner: "Scanner", match: Match) -> None:
    if scanner.table is None:
        # The table has no outer bars, so its header looked like prose and has been said.
        scanner.table = Table(_headings_above(scanner), bordered=False, headings_said=True)
        scanner.end_block()
    scanner.line.marked_up = True
    scanner.span = Until(r"(?=[^-|:+ ])")


# "|x| is the size of x" is not a row.
@rule(
    "|",
    rf"(?P<row>\|(?![^|\s]{{1,2}}\| [a-z=<>+])[^\n\f]{{2,}}+)\n(?={_DIVIDER})",
    line_start=True,
    when=_outside_table,
    reach=CONSTRUCT,
)
def header_row(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.TABLE)
    scanner.end_block()
    scanner.table = Table(_headings(scanner, match["row"]), bordered=True)
    scanner.span = Until(r"(?=[^-|:+ \t])")


@rule(
    "|",
    r"\|(?=[\s|]|[^|\s]{1,2}\|(?:[^ ]| [^a-z=<>+])|[^|\s][^|]{2}|[^|\s]{1,2}\s)",
    line_start=True,
    when=_outside_table,
)
def row_without_header(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.TABLE)
    scanner.table = Table([], bordered=True)
    scanner.table.begin_row(scanner)


@rule("|", r"\|", when=lambda scanner: scanner.table)
def bar_in_table(scanner: "Scanner", match: Match) -> None:
    scanner.line.marked_up = True
    if scanner.table:
        scanner.table.next_cell(scanner)


@rule(" ", " +", when=_in_row)
def padding(scanner: "Scanner", match: Match) -> None:
    scanner.voice.cut()
    scanner.voice.space(" ")


@rule("0-9", r"(?P<number>\d{1,3})[.)](?= )", when=_at_cell_start)
def numbered_cell(scanner: "Scanner", match: Match) -> None:
    scanner.say(match["number"])
    scanner.voice.pause(",")


@rule(r"\-–—", r"[-–—]{1,3}(?= *\|)", when=_at_cell_start)
def empty_cell(scanner: "Scanner", match: Match) -> None:
    scanner.voice.cut()


@rule(TICKS + CROSSES, f"[{TICKS}{CROSSES}]", when=_in_row)
def tick_in_cell(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.EMOJI)
    headings = " ".join(scanner.table.headings) if scanner.table else ""
    scanner.say(yes_or_no(match[0], f"{scanner.voice.said} {headings}"))


@rule("|", r"(?<= )\|(?=\W)", when=lambda scanner: not scanner.line.at_start)
def bar_between_words(scanner: "Scanner", match: Match) -> bool:
    voice = scanner.voice
    if voice.last_word in ("a", "the") or voice.in_parentheses:
        return False  # the key itself, or a condition as in P(A | B)
    scanner.count(Kind.SYMBOL)
    if scanner.line.in_code and voice.english:
        scanner.say_apart("pipe")
    else:
        voice.pause(",")
        scanner.line.bars = (*scanner.line.bars[:32], voice.length)
    return True
