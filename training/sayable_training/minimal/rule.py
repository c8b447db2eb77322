"""What a rule is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spacy.tokens import Span as Sentence
    from spacy.tokens import Token
else:
    Sentence = Token = Any  # spaCy takes seconds to import, and a mistake in a recipe is reported before that

__all__ = ["Doubt", "Rule", "Sentence", "Skip", "Token"]


class Skip(Exception):
    """Why a sentence can't take a rule. The report counts these words, and the teacher is told them."""


class Doubt(Skip):
    """The sentence may be able to take the rule, but its parse leaves the right result open."""


@dataclass(frozen=True)
class Rule:
    name: str
    # Whether the sentence has the preferred feature, or None where the question doesn't arise.
    detect: Callable[[Sentence], bool | None]
    # The other side, whichever side it is given. It raises Skip rather than force one.
    transform: Callable[[Sentence], str]
    # Whether the chosen and the rejected side, each parsed anew, are the same apart from the feature.
    validate: Callable[[Sentence, Sentence], bool]
    # For the teacher: what to write, answers to `teacher.QUESTIONS` that can take the rule, and how each retry begins.
    request: str
    examples: tuple[str, ...] = ()
    openings: tuple[str, ...] = ("The adviser checks the", "The specialist reviews your", "The team examines each")
