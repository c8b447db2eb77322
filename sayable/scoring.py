"""How fit a reply is to be spoken."""

import json
import re
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import syllapy

from sayable.language import UNSPACED, englishness
from sayable.lexicon import DISCOURSE_MARKERS
from sayable.scanner import Scanner
from sayable.sentences import SentenceSplitter

WORDS_A_SECOND = 2.5

# Chinese and Japanese have no spaces; two characters take about as long as a word.
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W_][^\s{UNSPACED}—–/]*")
_CONTROL_MARK = re.compile(r"</?[a-z][\w:-]*(?: [\w:-]+=[^<>]{0,200}| )?/?>")
_MARKER = re.compile(rf" (?:{'|'.join(DISCOURSE_MARKERS)})(?= )")
_PUNCTUATION = ".,;:!?)\"'”’…"


@dataclass(frozen=True, slots=True)
class Score:
    """The measures of one reply. Words are the model's own, less what repair would leave out."""

    has_list: bool
    list_items: int
    unspeakable: dict[str, int]
    discourse_markers: int
    reading_ease: float | None  # None with no words, and for text that is not English
    words: int
    sentences: int
    seconds: float
    is_json: bool

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def score(text: str) -> Score:
    scanner = Scanner(transitions=False)
    prose = _CONTROL_MARK.sub(" ", scanner.feed(text) + scanner.finish())
    words = [word.rstrip(_PUNCTUATION) for word in _WORD.findall(prose.lower())]
    splitter = SentenceSplitter()
    sentences = sum(_WORD.search(sentence) is not None for sentence in splitter.feed(prose) + splitter.flush())
    return Score(
        has_list=scanner.outline.has_list,
        list_items=scanner.outline.items,
        unspeakable={kind.value: count for kind, count in scanner.found.items()},
        discourse_markers=len(_MARKER.findall(f" {' '.join(words)} ")),
        reading_ease=_reading_ease(words, sentences) if words and englishness(prose[:400]) >= 0 else None,
        words=len(words),
        sentences=sentences,
        seconds=round(len(words) / WORDS_A_SECOND, 1),
        is_json=not scanner.found and _is_json(text),
    )


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def _reading_ease(words: list[str], sentences: int) -> float:
    """Flesch's formula. About 60 to 70 is plain English, and higher is easier."""
    return round(206.835 - 1.015 * len(words) / sentences - 84.6 * sum(map(_syllables, words)) / len(words), 2)


@lru_cache(maxsize=32768)
def _syllables(word: str) -> int:
    return max(1, int(syllapy.count(word[:40])))
