"""Whether two texts state the same numbers, in digits or in words."""

import re
from collections.abc import Collection
from decimal import Decimal

from text_to_num import alpha2digit

_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGIT = f"(?:{'|'.join(_DIGITS)})\\b"

_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:\.\d+)?)(st|nd|rd|th)?")
_SCALED = re.compile(rf"(?<![\d.])(\d+(?:\.\d+)?) ({'|'.join(_SCALES)})\b")
_DIGIT_BY_DIGIT = re.compile(rf"\b{_DIGIT}(?:[ -]{_DIGIT}){{2,}}")
_HYPHEN_BEFORE_A_UNIT = re.compile(rf"-(?!{_DIGIT})(?=[a-z])")


def missing_numbers(text: str, other: str, free: Collection[int] = ()) -> set[Decimal]:
    """The numbers that `text` states and `other` doesn't, apart from those in `free`.

    Spelled out, "one" and ordinals such as "second" are more often grammar than facts, so they are never missed.
    """
    text, other = _tidy(text), _tidy(other)
    spelled = {number for number, is_ordinal in _numbers(_in_digits(text)) if not is_ordinal and number != 1}
    stated = spelled | {number for number, _ in _numbers(text)}
    return stated - {number for number, _ in _numbers(_in_digits(other))} - set(free)


def _tidy(text: str) -> str:
    """Writes "2 million" in full, and "9:00" as 9."""
    text = re.sub(r"(?<=\d):00\b", "", text.lower())
    return _SCALED.sub(lambda match: str(Decimal(match[1]) * _SCALES[match[2]]), text)


def _in_digits(text: str) -> str:
    """The library reads neither "nine one one" nor "three-day" as a number."""
    text = _DIGIT_BY_DIGIT.sub(lambda match: "".join(str(_DIGITS.index(w)) for w in re.split("[ -]", match[0])), text)
    return str(alpha2digit(_HYPHEN_BEFORE_A_UNIT.sub(" ", text), "en", 0))


def _numbers(text: str) -> list[tuple[Decimal, bool]]:
    return [(Decimal(digits.replace(",", "")), bool(suffix)) for digits, suffix in _NUMBER.findall(text)]
