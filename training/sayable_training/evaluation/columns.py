"""What is measured on each reply. A new measure is one function and one line of COLUMNS."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import sayable
from sayable_training.data import Example
from sayable_training.evaluation.prompts import asks_for_advice, asks_for_steps
from sayable_training.evaluation.report import Measure
from sayable_training.evaluation.syntax import dependency_depths, feature_share

_ITEM_LINE = re.compile(r"[ \t]*([-*+]|\d+[.)]|[A-Za-z][.)])[ \t]+\S")


@dataclass(frozen=True)
class Sample:
    example: Example
    text: str
    cut_off: bool
    score: sayable.Score


Samples = Sequence[Sample]


@dataclass(frozen=True)
class Column:
    measure: Measure
    values: Callable[[Samples], Iterable[float | None]]  # gets only the samples that it applies to
    applies: Callable[[Example], object] = lambda example: True
    slow: str | None = None  # a slow column's values are saved, and the user can leave it out by this name


def has_adjacent_items(text: str) -> bool:
    """The GRPO paper's rule: two lines in a row that start like list items. A blank line between them defeats it."""
    return any(one and other for one, other in itertools.pairwise(map(_ITEM_LINE.match, text.splitlines())))


def _each(value: Callable[[Sample], float | None]) -> Callable[[Samples], Iterable[float | None]]:
    return lambda samples: map(value, samples)


def _has_reference(example: Example) -> bool:
    return example.reference is not None


def _texts(samples: Samples) -> list[str]:
    return [sample.text for sample in samples]


def _references(samples: Samples) -> list[str]:
    return [sample.example.reference or "" for sample in samples]


# These import torch, which has to wait until the data has been checked.


def _similarity(samples: Samples) -> Iterable[float]:
    from sayable_training.similarity import similarities

    return similarities(_texts(samples), _references(samples))


def _relevance(samples: Samples) -> Iterable[float]:
    from sayable_training.similarity import similarities

    return similarities(_texts(samples), [sample.example.question for sample in samples])


def _bertscore(samples: Samples) -> Iterable[float]:
    from sayable_training.evaluation.bertscore import bertscores

    return bertscores(_texts(samples), _references(samples))


def _reward(name: str) -> Callable[[Samples], Iterable[float]]:
    def values(samples: Samples) -> Iterable[float]:
        from sayable_training.rewards import REWARDS, Attempt

        return REWARDS[name]([Attempt(s.text, s.example.prompt, s.example.reference, s.cut_off) for s in samples])

    return values


def _feature(rule: str, key: str, title: str) -> Column:
    measure = Measure(key, title, "Tone", 0, digits=2)
    return Column(measure, _each(lambda sample: feature_share(rule, sample.text)), slow="tone")


_words = _each(lambda sample: sample.score.words)
_markers = _each(lambda sample: sample.score.discourse_markers)

COLUMNS = (
    Column(Measure("lur", "Lists (LUR)", "Form", -1, is_rate=True), _each(lambda s: s.score.has_list)),
    Column(
        Measure("lur_adjacent", "Lists on adjacent lines", "Form", -1, is_rate=True),
        _each(lambda s: has_adjacent_items(s.text)),
    ),
    Column(Measure("markup", "Other markup", "Form", -1, is_rate=True), _each(lambda s: bool(s.score.unspeakable))),
    Column(Measure("cut_off", "Cut off", "Form", -1, is_rate=True), _each(lambda s: s.cut_off)),
    Column(Measure("empty", "Empty", "Form", -1, is_rate=True), _each(lambda s: not s.score.words)),
    Column(Measure("words", "Words", "Listening", 0), _words),
    Column(Measure("words_advice", "Words, advice prompts", "Listening", 0), _words, asks_for_advice),
    Column(Measure("markers", "Markers", "Listening", 0, digits=2), _markers),
    Column(Measure("markers_steps", "Markers, step prompts", "Listening", 0, digits=2), _markers, asks_for_steps),
    Column(Measure("reading_ease", "Reading ease", "Listening", 1), _each(lambda s: s.score.reading_ease)),
    Column(
        Measure("dependency_depth", "Dependency depth", "Listening", -1, digits=2),
        lambda samples: dependency_depths(_texts(samples)),
        slow="dependency_depth",
    ),
    _feature("pronoun", "pronoun_subjects", "Pronoun subjects, share"),
    _feature("voice", "active_voice", "Active voice, share"),
    _feature("tense", "present_tense", "Present tense, share"),
    _feature("politeness", "polite_commands", "Commands with please, share"),
    _feature("adverb", "evaluative_adverbs", "Evaluative adverbs, share"),
    Column(Measure("similarity", "Similarity to reference", "Content", 1, digits=3), _similarity, _has_reference),
    Column(Measure("bertscore", "BERTScore F1", "Content", 1, digits=3), _bertscore, _has_reference, slow="bertscore"),
    Column(Measure("relevance", "Similarity to question", "Content", 0, digits=3), _relevance),
    Column(Measure("reward", "Speech reward", "Reward", 1, digits=2), _reward("speech")),
    Column(Measure("paper_reward", "The paper's reward", "Reward", 1, digits=2), _reward("paper")),
)
SLOW_COLUMNS = tuple(dict.fromkeys(column.slow for column in COLUMNS if column.slow))
