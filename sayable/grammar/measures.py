"""Measures of one parsed sentence."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span, Token


def sentences(document: "Doc") -> list["Span"]:
    """The sentences that hold a word."""
    return [sentence for sentence in document.sents if _words(sentence)]


def depth(sentence: "Span") -> int:
    """The most arcs from the root down to a word."""
    return max(len(list(word.ancestors)) for word in _words(sentence))


def main_verb(sentence: "Span") -> "Token | None":
    return sentence.root if sentence.root.pos_ in ("VERB", "AUX") else None


def is_passive(sentence: "Span") -> bool:
    """Whether the main clause is in the passive voice."""
    return sentence.root.tag_ == "VBN" and any(child.dep_ == "auxpass" for child in sentence.root.children)


def _words(sentence: "Span") -> list["Token"]:
    return [token for token in sentence if not (token.is_punct or token.is_space)]
