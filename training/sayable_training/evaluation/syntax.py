"""Measures that need a dependency parse."""

import functools
import os
import statistics
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sayable.errors import SayableError

if TYPE_CHECKING:
    from spacy.language import Language


class MissingParser(SayableError):
    pass


@functools.cache
def load_parser() -> "Language":
    import spacy

    name = os.environ.get("SAYABLE_SPACY_MODEL") or "en_core_web_sm"
    try:
        return spacy.load(name, exclude=["ner"])
    except OSError as error:
        raise MissingParser(
            f"spaCy's model {name} isn't installed. Run: python -m spacy download en_core_web_sm"
        ) from error


def dependency_depths(texts: Sequence[str]) -> Iterator[float | None]:
    """For each text, the mean over its sentences of the most arcs from the root down to a word."""
    for document in load_parser().pipe(texts):
        sentences = (
            [token for token in sentence if not (token.is_punct or token.is_space)] for sentence in document.sents
        )
        depths = [max(len(list(word.ancestors)) for word in words) for words in sentences if words]
        yield statistics.fmean(depths) if depths else None
