"""Chosen: "The office handles requests promptly." Rejected: "The office handled requests promptly." """

import re

from sayable_training.minimal.english.clause import Clause, main_clause, statement
from sayable_training.minimal.english.finite_verbs import tense_of
from sayable_training.minimal.english.forms import Person, Tense, finite, lemma_of, verb_lemmas
from sayable_training.minimal.english.nouns import children, person_of
from sayable_training.minimal.english.text import capitalised, replaced, words
from sayable_training.minimal.rule import Doubt, Rule, Sentence, Skip, Token

# In a clause under a past verb. Other modals have no past, and stay.
_PAST_MODALS = {"can": "could", "will": "would", "may": "might"}
_FIXES_THE_TIME = {
    "present": re.compile(
        r"\b(now|nowadays|today|tonight|tomorrow|currently|presently|these days|here|please|so far|as of"
        r"|(next|this) (week|month|year|\w+day|morning|evening)|20[2-9]\d)\b"
    ),
    "past": re.compile(
        r"\b(ago|yesterday|last|earlier|later|once|formerly|previously|originally|initially|recently|already|just|then"
        r"|ever|never|eventually|historically|ancient|centur\w+|era|war|used to|born|died|founded|invented|had"
        r"|first|(1\d|20)\d\ds?|\d+(th|st|nd|rd)|b\.?c|a\.?d)\b"
    ),
}


def detect(sentence: Sentence) -> bool | None:
    clause = main_clause(sentence)
    if clause is None or not clause.is_statement or clause.tense is None:
        return None
    return clause.tense == "present"


def transform(sentence: Sentence) -> str:
    clause, _ = statement(sentence)
    if clause.tense is None:
        raise Skip("the main verb is a modal")
    if _FIXES_THE_TIME[clause.tense].search(sentence.text.lower()):
        raise Skip("a word in it fixes the time")
    if clause.tense == "past" and any(word.pos_ == "PROPN" for word in sentence):
        raise Skip("it tells what once happened to someone or something named")  # the chosen side would be false
    if any(word.is_quote and word.tag_ != "POS" for word in sentence):
        raise Skip("it holds a quotation")
    changes: dict[Token, str] = {}
    for word in sentence:
        if word.tag_ == "MD":
            changes |= _modal(word, clause.tense)
        elif tense_of(word) == clause.tense:
            changes[word] = _in_the_other_tense(word, clause.tense)
        elif tense_of(word) == "present":
            raise Skip("it mixes tenses")
    if changes[clause.finite] == clause.finite.lower_:
        raise Skip("the verb is the same in both tenses")
    return capitalised(replaced(sentence, changes))


def _modal(word: Token, tense: Tense) -> dict[Token, str]:
    if tense == "past" or word.head.dep_ == "conj" or word.lower_ in ("shall", "'d", "’d"):
        raise Skip("a modal in it can't follow the change of tense")
    past = _PAST_MODALS.get(words([word])[0])
    following = word.nbor().lower_
    is_a_guess = word.lower_ == "must" and following in ("be", "have")
    if is_a_guess or (past == "might" and following == "not") or (not past and word.head.dep_ == "advcl"):
        raise Doubt("a modal may change its meaning in the past")
    return {word: past + " " * (following == "not" and not word.whitespace_)} if past else {}


def _in_the_other_tense(word: Token, tense: Tense) -> str:
    if word.i and word.is_title:
        raise Doubt("a verb may be part of a name")
    if words([word]) == ["'s"] and word.head.tag_ == "VBN" and word.dep_ != "aux":
        raise Doubt("'s may stand for is or for has")
    if word.head.lower_ == "got" or word.lower_ == "ai":
        raise Skip("the verb has no other tense")
    lemma = lemma_of(word)
    if tense == "present":
        is_singular = word.tag_ == "VBZ" or words([word]) == ["am"]
        return finite(lemma, "past", "singular" if is_singular else "plural")
    if any(mark.lower_ == "if" for mark in children(word if word.dep_ == "advcl" else word.head, "mark")):
        raise Skip("a past after if may be no past")
    if word.dep_ in ("advcl", "ccomp", "relcl") and word.text.endswith("ed") and _stands_bare(word):
        raise Doubt("a past may be a participle")  # "as chips developed for games"
    return finite(lemma, "present", _person(word))


def _stands_bare(verb: Token) -> bool:
    return verb.nbor(-1).pos_ in ("NOUN", "PROPN") and verb.nbor().pos_ in ("ADP", "PART")


def _person(word: Token) -> Person:
    verb = word.head if word.dep_ in ("aux", "auxpass") else word
    while (subject := Clause(verb).subject) is None:
        verb = verb.head
    if subject.lower_ in ("who", "that", "which") and verb.dep_ == "relcl":
        subject = verb.head
    elif subject.dep_ == "expl":
        subject = [*children(verb, "attr"), subject][0]
    person = person_of(subject)
    if person is None or (person == "I" and word.lower_ == "was" and words([word.nbor()]) == ["not"]):
        raise Doubt("it is unclear which form the subject takes")
    return person


def validate(chosen: Sentence, rejected: Sentence) -> bool:
    """Word for word, the sides have the same verbs and everything else, and no verb was left in the present."""
    present, past = words(chosen), words(rejected)
    is_consistent = not any(word.tag_ == "VBZ" for word in rejected)
    return is_consistent and len(present) == len(past) and all(map(_is_same_word, present, past))


def _is_same_word(present: str, past: str) -> bool:
    lemmas = ("be", "have") if present == "'s" else verb_lemmas(present)
    return past in (present, _PAST_MODALS.get(present)) or bool(set(lemmas) & set(verb_lemmas(past)))


RULE = Rule(
    "tense",
    detect,
    transform,
    validate,
    request="Say who does what, in the present tense.",
    examples=(
        "The courier traces late parcels within two days of your first call.",
        "The law requires a fair reason and proper notice for almost every dismissal.",
        "The website sends a link for a new password to your email address.",
    ),
)
