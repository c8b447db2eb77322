"""What a noun is: one or many, a person or a thing."""

import re

from sayable_training.minimal.english import lexicon
from sayable_training.minimal.english.forms import Person, is_common_word
from sayable_training.minimal.rule import Token

_PRONOUNS: dict[str, Person] = {
    **dict.fromkeys(("i", "me"), "I"),
    **dict.fromkeys(("he", "him", "she", "her", "it", "this", "each", "one", "another"), "singular"),
    **dict.fromkeys(("we", "us", "you", "they", "them", "these", "those", "both", "many", "several"), "plural"),
}
_PERSONAL = ("i", "me", "we", "us", "you", "he", "him", "she", "her", "they", "them")
_INDEFINITE = re.compile(r"(some|any|every|no)(one|body|thing)")
_PARTS = ("all", "some", "most", "any", "half", "lot", "lots", "plenty", "rest", "majority", "couple")
_LOOKS_LIKE_A_PERSON = re.compile(r"\w{3,}(er|or|ist|ant|ent|ee|ian|ar|man|person)")


def children(word: Token, *relations: str) -> list[Token]:
    return [child for child in word.children if child.dep_ in relations]


def of_object(noun: Token) -> Token | None:
    """The X in "noun of X"."""
    return next((x for of in children(noun, "prep") if of.lower_ == "of" for x in children(of, "pobj")), None)


def is_joined(noun: Token) -> bool:
    return bool(children(noun, "conj", "cc"))


def person_of(noun: Token) -> Person | None:
    """The verb form that the noun's whole phrase takes, or None where that is open."""
    word = noun.lower_
    if is_joined(noun):
        is_sum = all(link.lower_ == "and" for each in (noun, *noun.conjuncts) for link in children(each, "cc"))
        if is_sum and not any(child.lower_ in ("each", "every") for child in noun.lefts):
            return "plural"
        persons = {_number(each) for each in (noun, *noun.conjuncts)}
        return persons.pop() if len(persons) == 1 else None
    if word in _PARTS or (word == "number" and any(child.lower_ == "a" for child in noun.lefts)):
        whole = of_object(noun)
        return None if whole is None else person_of(whole)
    return _number(noun)


def _number(noun: Token) -> Person | None:
    word = noun.lower_
    if word in _PRONOUNS or _INDEFINITE.fullmatch(word):
        return _PRONOUNS.get(word, "singular")
    if word in lexicon.EITHER_NUMBER or noun.pos_ not in ("NOUN", "PROPN") or noun.tag_ == "NNPS":
        return None
    if word in lexicon.SINGULAR_IN_S:
        return "singular"
    if word in ("people", "police") or noun.tag_ == "NNS":
        return "plural"
    return None if re.search(r"[^isu]s$", word) else "singular"


def is_person(noun: Token) -> bool | None:
    """None for a name, and for an unknown word that has an ending such as -er."""
    lemma = noun.lemma_.lower()
    if lemma in lexicon.PERSONS or lemma in lexicon.MEN or lemma in lexicon.WOMEN:
        return True
    if lemma in lexicon.BODIES or lemma in lexicon.THINGS or (noun.is_lower and lemma.endswith("ment")):
        return False
    is_name = noun.pos_ != "NOUN" and not (children(noun, "det") and is_common_word(lemma))
    return None if is_name or _LOOKS_LIKE_A_PERSON.fullmatch(lemma) else False


def can_act(noun: Token) -> bool:
    """Whether it is known to be someone who does things on purpose."""
    is_someone = noun.lower_ in _PERSONAL or noun.lemma_.lower() in lexicon.BODIES | lexicon.TEAMS
    return is_someone or bool(is_person(noun))


def is_time(noun: Token) -> bool:
    return noun.lemma_.lower() in lexicon.TIMES or bool(re.fullmatch(r"(1\d|20)\d\ds?", noun.text))
