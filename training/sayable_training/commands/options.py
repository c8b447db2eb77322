"""Types for the commands' arguments."""

import argparse
import math
import os
import re
from collections.abc import Callable
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.data.files import read_file


def at_least(minimum: float) -> Callable[[str], float]:
    """A number of the same type as `minimum`, and no smaller."""

    def number(text: str) -> float:
        value = type(minimum)(text)
        if not minimum <= value < math.inf:
            raise argparse.ArgumentTypeError(f"must be {minimum} or more")
        return value

    return number


def text_or_file(value: str) -> str:
    """The text itself, or that of the file which it names."""
    is_file = os.path.isfile(value)  # noqa: PTH113 (Path raises for text that is too long to be a name)
    if not (is_file or re.fullmatch(r"\S+\.(txt|md)", value)):
        return value
    if text := read_file(Path(value)).strip():
        return text
    raise SayableError(f"{value} is empty. Put the prompt in it.")
