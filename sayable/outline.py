"""Which list an item belongs to. This is where "a list" is defined."""

from dataclasses import dataclass
from enum import Enum

_DEEPEST = 12


class Style(Enum):
    BULLET = "bullet"
    NUMBER = "number"
    LETTER = "letter"
    ROMAN = "roman"


@dataclass(slots=True)
class Level:
    """One list, at one depth."""

    style: Style
    indent: int
    titled: bool  # its markers are in bold or in headings
    first_number: int
    number: int = 0
    items: int = 0
    interrupted: bool = False  # a paragraph came since its last item
    suspected: bool = False
    wording: tuple[str, ...] = ()
    keeps_numbers: bool = False
    has_boxes: bool = False
    announced: int = 0  # how many items its lead-in promised

    @property
    def skipped(self) -> bool:
        """Whether the newest item jumps ahead, or is the 0 that ends a phone menu. A repeated number is a slip."""
        return not self.first_number <= self.number < self.first_number + self.items

    def goes_on_to(self, number: int) -> bool:
        counts_down = self.first_number > 2 and self.number <= self.first_number
        return number == self.number + 1 or (counts_down and number == self.number - 1)


class Outline:
    """The lists that are open, outermost first, and the count of items so far."""

    def __init__(self) -> None:
        self.levels: list[Level] = []
        self.items = 0
        self.has_list = False

    def continued_by(self, style: Style, number: int) -> bool:
        """Whether an open list counts on, or down, to this number."""
        return any(level.style is style and level.goes_on_to(number) for level in self.levels)

    def add(self, style: Style, number: int, indent: int, *, titled: bool = False) -> Level:
        """Place an item in the list that it continues, or in a new one."""
        level = self._find(style, number, indent, titled)
        if level:
            while self.levels[-1] is not level:
                self.levels.pop()
        else:
            level = Level(style, indent, titled, number)
            self._open(level)
        self.items += 2 if level.suspected else 1
        level.number = number
        level.items += 1
        level.interrupted = level.suspected = False
        if level.items > 1 or any(not outer.interrupted for outer in self.levels[:-1]):
            self.has_list = True
        return level

    def suspect(self, style: Style, number: int, indent: int) -> None:
        """Note a marker that may be a value or an initial. It counts only if the next one follows."""
        self._open(Level(style, indent, False, number, number, items=1, interrupted=True, suspected=True))

    def interrupt(self) -> None:
        """A paragraph or a heading ends the bullets. A numbered list can go on after it."""
        self.levels = [level for level in self.levels if level.style is not Style.BULLET]
        for level in self.levels:
            level.interrupted = True

    def _find(self, style: Style, number: int, indent: int, titled: bool) -> Level | None:
        alike = [level for level in reversed(self.levels) if level.style is style]
        if style is Style.BULLET:
            outer = next((level for level in alike if level.indent <= indent + 1), None)
            return outer if outer and outer.indent >= indent - 1 else None
        if following := [level for level in alike if level.goes_on_to(number)]:
            return min(following, key=lambda level: (level.titled != titled, abs(level.indent - indent)))
        for level in alike:
            if level.titled == titled and not level.suspected and abs(level.indent - indent) <= 1:
                # Markdown lets every item be numbered 1. Otherwise a 1 starts afresh.
                restarts = number == 1 and (level.interrupted or level.number > level.first_number)
                return None if restarts else level
        return None

    def _open(self, new: Level) -> None:
        self.levels = [
            level
            for level in self.levels[: _DEEPEST - 1]
            if level.indent < new.indent - 1
            or (level.indent <= new.indent + 1 and (level.style, level.titled) != (new.style, new.titled))
        ]
        self.levels.append(new)
