"""The forms of verbs and pronouns. LemmInflect knows the verbs."""

import functools
from typing import Literal

from sayable_training.minimal.rule import Doubt, Token

Person = Literal["I", "singular", "plural"]  # "you" agrees as a plural does
Tense = Literal["present", "past"]

AS_OBJECT = {"i": "me", "we": "us", "he": "him", "she": "her", "they": "them"}
AS_SUBJECT = {"me": "I", "us": "we", "him": "he", "her": "she", "them": "they"}

_BE = {"present": {"I": "am", "singular": "is", "plural": "are"}, "past": {"I": "was", "singular": "was"}}
# Where the dictionary's first form is wrong or rare.
_BETTER = {
    "VBD": {"broadcast": "broadcast", "troubleshoot": "troubleshot", "babysit": "babysat", "bid": "bid"},
    "VBN": {"bear": "borne", "wake": "woken", "light": "lit", "quit": "quit", "spell": "spelled", "bid": "bid"}
    | {"troubleshoot": "troubleshot", "babysit": "babysat", "beat": "beaten", "bite": "bitten"},
}
_TWO_VERBS = ("lie", "lay", "wind", "wound", "ring", "bound", "ground")


def finite(lemma: str, tense: Tense, person: Person) -> str:
    if lemma == "be":
        return _BE[tense].get(person, "were")
    return inflected(lemma, "VBD" if tense == "past" else "VBZ" if person == "singular" else "VB")


@functools.lru_cache(maxsize=4096)
def inflected(lemma: str, tag: str) -> str:
    """The verb in the form that has this Penn tag."""
    import lemminflect  # it imports spaCy

    if tag == "VB":
        return lemma
    if lemma in _TWO_VERBS:
        raise Doubt("the verb's forms depend on its sense")
    forms = lemminflect.getInflection(lemma, tag)
    if not forms or not is_common_word(lemma):
        raise Doubt("the verb isn't in the dictionary")
    return _BETTER.get(tag, {}).get(lemma) or str(min(forms, key=lambda form: "-" in form))


def lemma_of(verb: Token) -> str:
    """spaCy's own lemmas are sometimes no words, such as "focuse"."""
    if verb.text[0] in "'’":
        is_perfect = verb.lower_[1:] == "ve" or (verb.dep_ == "aux" and verb.head.tag_ == "VBN")
        return "have" if is_perfect else "be"
    known = verb_lemmas(verb.lower_)
    if verb.tag_ in ("VB", "VBP") and verb.lower_ in known:
        return verb.lower_
    inflections = [lemma for lemma in known if lemma != verb.lower_] or known
    return verb.lemma_.lower() if verb.lemma_.lower() in inflections or not known else inflections[0]


def verb_lemmas(word: str) -> tuple[str, ...]:
    """The verbs that the word can be a form of."""
    return _lemmas(word).get("VERB", ())


def can_be_a_noun(word: str) -> bool:
    return "NOUN" in _lemmas(word)


def is_common_word(word: str) -> bool:
    return bool(_lemmas(word))


@functools.lru_cache(maxsize=32768)
def _lemmas(word: str) -> dict[str, tuple[str, ...]]:
    import lemminflect

    return dict(lemminflect.getAllLemmas(word))
