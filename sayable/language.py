"""Just enough language detection to keep English words and Latin punctuation out of other languages."""

import re

from sayable.lexicon import ENGLISH_WORDS, FOREIGN_WORDS, LIKELY_ENGLISH_WORDS

# Chinese and Japanese: no spaces between words, and punctuation of their own.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"

_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_ASCII_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")  # the same, and twice as fast
# Dutch and the Nordic languages have "-ing" too, but hardly after these letters.
_ENGLISH_ENDING = re.compile(
    r"[a-z]{3}(?:ed|ly|ness|ful|ght|ity|ous|ship|ogy|ory|ancy|ency|n['’]t)\b"
    r"|[a-z](?:th|sh|[io]z|iv|[ao]y|ow|at|uc|nc)ing\b"
)
_LAST_UNSPACED = re.compile(f"[{UNSPACED}][^{UNSPACED}]{{0,12}}$")
_LAST_DEVANAGARI = re.compile("[\u0900-\u09ff]$")
_FULL_WIDTH = {".": "。", ",": "，", ":": "：", ";": "；"}


def words_of(text: str) -> list[str]:
    """The words of a text, in lower case."""
    text = text.lower().replace("’", "'")
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def englishness(text: str) -> int:
    """Above zero for English, below for another language, and zero where the text doesn't say."""
    words = set(words_of(text))
    foreign = len(words & FOREIGN_WORDS)
    if not text.isascii():
        foreign += sum(not word.isascii() for word in words)
    if foreign:
        return len(words & ENGLISH_WORDS) - foreign
    return len(words & ENGLISH_WORDS) or len(words & LIKELY_ENGLISH_WORDS) or len(_ENGLISH_ENDING.findall(text))


def in_script_of(text: str, mark: str) -> str:
    """A full stop, comma or colon as the script at the end of `text` writes it."""
    if text.isascii():
        return mark
    if _LAST_UNSPACED.search(text):
        return _FULL_WIDTH[mark]
    return "।" if mark == "." and _LAST_DEVANAGARI.search(text) else mark
