"""How fit a reply is to be spoken."""

import json
import re
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from sayable.language import UNSPACED, englishness
from sayable.lexicon import DISCOURSE_MARKERS, FOREIGN_WORDS
from sayable.scanner import Scanner
from sayable.sentences import SentenceSplitter

WORDS_A_SECOND = 2.5

# Chinese and Japanese have no spaces; two characters take about as long as a word.
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W_][^\s{UNSPACED}—–/]*(?<![.,;:!?)\"'”’…])")
# A long text is measured in blocks, so that its words are never all in memory.
_BLOCK = re.compile(r".{1,65536}[^\s。，]{0,1024}", re.DOTALL)
_CONTROL_MARK = re.compile(r"</?[a-z][\w:-]*(?: [\w:-]+=[^<>]{0,200}| )?/?>")
_MARKER = re.compile(rf" (?:{'|'.join(DISCOURSE_MARKERS)})(?= )")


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


class _Measures(NamedTuple):
    words: int
    sentences: int
    discourse_markers: int
    reading_ease: float | None


def score(text: str) -> Score:
    scanner = Scanner()
    own_words = scanner.voice.without_transitions(scanner.read_all(text))
    return _score(text, scanner, _measure(own_words))


def score_repair(scanner: Scanner, raw: str, spoken: str) -> tuple[Score, Score]:
    """`score(raw)` and `score(spoken)`, where this scanner has already made the one into the other."""
    own_words = scanner.voice.without_transitions(spoken)
    measures = _measure(own_words)
    raw_score = _score(raw, scanner, measures)
    if spoken == raw:
        return raw_score, raw_score
    listener = Scanner()
    heard = listener.voice.without_transitions(listener.read_all(spoken))
    return raw_score, _score(spoken, listener, measures if heard == own_words else _measure(heard))


def _score(text: str, scanner: Scanner, measures: _Measures) -> Score:
    return Score(
        has_list=scanner.outline.has_list,
        list_items=scanner.outline.items,
        unspeakable={str(kind): count for kind, count in scanner.found.items()},
        discourse_markers=measures.discourse_markers,
        reading_ease=measures.reading_ease,
        words=measures.words,
        sentences=measures.sentences,
        seconds=round(measures.words / WORDS_A_SECOND, 1),
        is_json=not scanner.found and _is_json(text),
    )


def _measure(prose: str) -> _Measures:
    prose = _CONTROL_MARK.sub(" ", prose)
    splitter = SentenceSplitter()
    words = syllables = sentences = markers = 0
    plain_english = prose.isascii()
    for block in _BLOCK.finditer(prose):
        found = _WORD.findall(block[0].lower())
        words += len(found)
        syllables += sum(map(_syllables, found))
        markers += len(_MARKER.findall(f" {' '.join(found)} "))
        sentences += _with_words(splitter.feed(block[0]))
        plain_english = plain_english and FOREIGN_WORDS.isdisjoint(found)
    sentences += _with_words(splitter.flush())
    english = words and (plain_english or englishness(prose[:400]) >= 0)
    return _Measures(words, sentences, markers, _reading_ease(words, syllables, sentences) if english else None)


def _with_words(sentences: list[str]) -> int:
    return len(list(filter(_WORD.search, sentences)))


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _reading_ease(words: int, syllables: int, sentences: int) -> float:
    """Flesch's formula. About 60 to 70 is plain English, and higher is easier."""
    return round(206.835 - 1.015 * words / sentences - 84.6 * syllables / words, 2)


@lru_cache(maxsize=32768)
def _syllables(word: str) -> int:
    import syllapy  # It takes longer to load than the rest of the core, and repair doesn't need it.

    return max(1, int(syllapy.count(word[:40])))
