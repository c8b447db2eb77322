"""What the scanner knows about the line that it is reading."""

from dataclasses import dataclass


@dataclass(slots=True)
class Line:
    after_blank: bool = False
    bars_above: tuple[int, ...] = ()
    at_start: bool = True  # nothing on it has been spoken yet
    indent: int = 0
    marked_up: bool = False
    has_marker: bool = False
    in_heading: bool = False
    in_code: bool = False
    bars: tuple[int, ...] = ()  # how much had been said at each bar, in case the line heads a table
    run_in: tuple[str, bool] | None = None  # the marker that may follow on it, and whether a list is certain
