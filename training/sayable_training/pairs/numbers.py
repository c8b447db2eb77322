"""Whether two texts state the same numbers, in digits or in words."""

import re
from collections.abc import Collection
from decimal import Decimal

from text_to_num import alpha2digit

_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(\.\d+)?(st|nd|rd|th)?")
_SCALE_AFTER_DIGITS = re.compile(r"(?<=\d)\s+(hundred|thousand|million|billion|trillion)\b", re.IGNORECASE)
_DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGIT_BY_DIGIT = re.compile(r"\b(?:{0})(?:[ ,-]+(?:{0})\b){{2,}}".format("|".join(_DIGIT_WORDS)), re.IGNORECASE)
_UNIT_AFTER_HYPHEN = re.compile(rf"-(?!(?:{'|'.join(_DIGIT_WORDS)})\b)(?=[a-z])", re.IGNORECASE)


def missing_numbers(text: str, other: str, free: Collection[int] = ()) -> set[Decimal]:
    """The numbers that `text` states and `other` doesn't.

    Spelled out, "one" and ordinals such as "second" are more often grammar than facts, so they are never missed.
    Nor are those in `free`.
    """
    spelled = {number for number, is_ordinal in _numbers(_in_digits(text)) if not is_ordinal and number != 1}
    stated = spelled | {number for number, _ in _numbers(text)}
    return stated - {number for number, _ in _numbers(_in_digits(other))} - set(free)


def _in_digits(text: str) -> str:
    # "2 million" would become "2 1000000", and "three-day" would stay as it is.
    text = _SCALE_AFTER_DIGITS.sub("", text)
    text = _DIGIT_BY_DIGIT.sub(_joined_digits, text)
    return str(alpha2digit(_UNIT_AFTER_HYPHEN.sub(" ", text), "en", 0))


def _joined_digits(match: re.Match[str]) -> str:
    return "".join(str(_DIGIT_WORDS.index(word)) for word in re.findall("[a-z]+", match[0].lower()))


def _numbers(text: str) -> list[tuple[Decimal, bool]]:
    return [
        (Decimal(whole.replace(",", "") + fraction), bool(suffix)) for whole, fraction, suffix in _NUMBER.findall(text)
    ]
