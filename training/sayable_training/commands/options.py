"""Argument types that several commands share."""

import argparse
import math
from collections.abc import Callable


def at_least(minimum: float) -> Callable[[str], float]:
    """A number of the same type as `minimum`, and no smaller."""

    def number(text: str) -> float:
        value = type(minimum)(text)
        if not minimum <= value < math.inf:
            raise argparse.ArgumentTypeError(f"must be {minimum} or more")
        return value

    return number
