"""Whole sentences from a stream of text."""

import re

from sayable.lexicon import ABBREVIATIONS, DOUBTFUL_ABBREVIATIONS, LEADING_ABBREVIATIONS, MONTHS, SENTENCE_OPENERS

LONGEST_SENTENCE = 1000

_STOPS = ".!?…।॥؟۔։።"
_MARK = f"[{_STOPS}。！？」』”）\n]"
_find_mark = re.compile(_MARK).search
# A pattern that opens with one class of characters is searched for several times as fast.
_END = re.compile(
    rf"""{_MARK}(?:(?<=[{_STOPS}])["'”’»)\]]{{0,3}}\s|(?<=[。！？])|(?<=[。！？][」』”）])|(?<=\n)\r?\n)"""
)
_INITIALS = re.compile(r"(?:[^\W\d_]{1,2}\.-?)+[^\W\d_]{1,2}|[^\W\d_]")
_NEXT_WORD = re.compile(r"\s{0,8}(?:[^\W\d_]{1,12}(?=[\W\d_])|[^\W\d_]{13}|[^\s\w]|[\d_])|\s{9}")
_NEXT_CHARACTER = re.compile(r"\s{0,8}\S|\s{9}")


class SentenceSplitter:
    """Cuts after each sentence and the white space character that follows it. Nothing is added or lost.

    It never cuts at a decimal point, an abbreviation or an initial. Text with no sentence end is cut at a space
    once it passes `LONGEST_SENTENCE` characters.
    """

    def __init__(self) -> None:
        self._text = ""
        self._searched = 0

    def feed(self, text: str) -> list[str]:
        """Take more text, and return the sentences that it completes."""
        self._text = text = self._text + text
        if len(text) < LONGEST_SENTENCE and not _find_mark(text, self._searched):
            self._searched = len(text)
            return []
        sentences = []
        start, position = 0, self._searched
        while True:
            limit = start + LONGEST_SENTENCE
            end = _END.search(text, position, limit)
            if end:
                ends = _ends_sentence(text, start, end)
                if ends is None:
                    position = end.start()
                    break
                position = end.end()
                if not ends:
                    continue
            elif len(text) >= limit:
                position = text.rfind(" ", start + LONGEST_SENTENCE // 2, limit) + 1 or limit
            else:
                position = max(position, len(text) - 4)
                break
            sentences.append(text[start:position])
            start = position
        self._text, self._searched = text[start:], position - start
        return sentences

    def flush(self) -> list[str]:
        """Return what is left as the last sentence."""
        rest, self._text, self._searched = self._text, "", 0
        return [rest] if rest else []


def _ends_sentence(text: str, start: int, end: re.Match[str]) -> bool | None:
    """None while the answer depends on text that is still to come."""
    mark = end[0][0]
    if mark == "\n":
        return not text[start : end.start()].isspace() and end.start() > start
    if mark in "。！？」』”）":
        sentence = text[start : end.end()]
        return sum(map(sentence.count, "「『“（")) <= sum(map(sentence.count, "」』”）"))
    if mark not in ".…" or end[0][1:] != " ":
        return mark != "." or len(end[0]) > 2 or not _is_abbreviation(_word_before(text, start, end))
    word = _word_before(text, start, end)
    if word.lower() in LEADING_ABBREVIATIONS:
        return False
    if _is_abbreviation(word):
        following = _NEXT_WORD.match(text, end.end())  # as in "at 9 a.m. Would that suit?"
        return following and following[0].strip() in SENTENCE_OPENERS
    if word.isdecimal() and len(word) <= 2:
        following = _NEXT_WORD.match(text, end.end())  # as in "am 3. Oktober"
        return following and not (following[0].strip().lower() in MONTHS or following[0].islower())
    if mark == "…" or word.endswith(".") or word.lower() in DOUBTFUL_ABBREVIATIONS:
        following = _NEXT_CHARACTER.match(text, end.end())
        return following and not (following[0][-1].islower() or following[0][-1].isdigit())
    return True


def _word_before(text: str, start: int, end: re.Match[str]) -> str:
    before = text[max(start, end.start() - 16) : end.start()]
    return before.rsplit(None, 1)[-1].lstrip("(\"'“‘") if before[-1:].strip() else ""


def _is_abbreviation(word: str) -> bool:
    return word.lower() in ABBREVIATIONS or _INITIALS.fullmatch(word) is not None
