"""Types for the commands' arguments."""

import argparse
import json
import math
import os
import re
from collections.abc import Callable
from pathlib import Path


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
    if not os.path.isfile(value):  # noqa: PTH113 (Path raises for text that is too long to be a name)
        if re.fullmatch(r"\S+\.(txt|md)", value):
            raise argparse.ArgumentTypeError(f"{value}: no such file")
        return value
    data = Path(value).read_bytes()
    try:
        text = data.decode(json.detect_encoding(data)).strip()
    except UnicodeDecodeError:
        raise argparse.ArgumentTypeError(f"{value} is not UTF-8 text. Save it as UTF-8") from None
    if not text:
        raise argparse.ArgumentTypeError(f"{value} is empty")
    return re.sub(r"\r\n?", "\n", text)
