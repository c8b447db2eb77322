"""Loads spaCy's English model."""

import functools
import importlib.util
import os
from pathlib import Path
from typing import TYPE_CHECKING

from sayable.errors import SayableError

if TYPE_CHECKING:
    from spacy.language import Language

_MODEL = "en_core_web_sm"


class MissingParser(SayableError):
    pass


def _model_name() -> str:
    return os.environ.get("SAYABLE_SPACY_MODEL") or _MODEL


def is_parser_installed() -> bool:
    """Tells without importing spaCy, which takes seconds."""
    name = _model_name()
    has_model = Path(name).is_dir() or (name.isidentifier() and importlib.util.find_spec(name))
    return bool(has_model and importlib.util.find_spec("spacy"))


@functools.cache
def load_parser() -> "Language":
    import spacy

    try:
        return spacy.load(_model_name(), exclude=["ner"])
    except OSError as error:
        name = _model_name()
        remedy = "Run" if name == _MODEL else "SAYABLE_SPACY_MODEL names it. Install it, or unset that and run"
        raise MissingParser(
            f"spaCy's model {name} isn't installed. {remedy}: python -m spacy download {_MODEL}"
        ) from error
