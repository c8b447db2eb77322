"""Measures that need a dependency parse."""

import functools
import statistics
from collections.abc import Iterator, Sequence

from sayable.grammar import depth, load_parser, sentences
from sayable_training.minimal.english.reading import parse
from sayable_training.minimal.pairing import split_sentences
from sayable_training.minimal.rules import RULES


def dependency_depths(texts: Sequence[str]) -> Iterator[float | None]:
    """For each text, the mean over its sentences of the most arcs from the root down to a word."""
    return (_mean([depth(each) for each in sentences(document)]) for document in load_parser().pipe(texts))


def feature_share(rule: str, text: str) -> float | None:
    """Of the sentences to which the rule's detector applies, the share that has its feature."""
    return _feature_shares(text)[rule]


@functools.lru_cache(maxsize=8192)  # so that one parse serves all five columns
def _feature_shares(text: str) -> dict[str, float | None]:
    parsed = parse(split_sentences(text))
    return {name: _mean([rule.detect(sentence) for sentence in parsed]) for name, rule in RULES.items()}


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None
