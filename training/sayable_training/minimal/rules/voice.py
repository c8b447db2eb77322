"""Chosen: "The court reviews each claim." Rejected: "Each claim is reviewed by the court." """

from collections import Counter
from collections.abc import Iterable

from sayable.grammar import is_passive
from sayable_training.minimal.english.clause import Clause, aspect, main_clause, statement
from sayable_training.minimal.english.forms import AS_OBJECT, AS_SUBJECT, lemma_of
from sayable_training.minimal.english.passive import to_active, to_passive
from sayable_training.minimal.english.text import words
from sayable_training.minimal.rule import Rule, Sentence, Token


def detect(sentence: Sentence) -> bool | None:
    return None if main_clause(sentence) is None else not is_passive(sentence)


def transform(sentence: Sentence) -> str:
    clause, subject = statement(sentence)
    return (to_active if is_passive(sentence) else to_passive)(sentence, clause, subject)


def validate(chosen: Sentence, rejected: Sentence) -> bool:
    """The same actor does the same thing at the same time, in the same words."""
    active, passive = Clause(chosen.root), Clause(rejected.root)
    if active.subject is None or passive.subject is None:
        return False
    actors = _plain(actor for word in rejected[passive.verb.i :] if word.lower_ == "by" for actor in word.rights)
    objects = _plain(chosen[active.verb.i + 1 :])
    has_same_roles = _plain([active.subject])[0] in actors and _plain([passive.subject])[0] in objects
    return (
        has_same_roles
        and _has_right_cases(active)
        and _has_right_cases(passive)
        and _content(active) + Counter(["by"]) == _content(passive)
    )


def _has_right_cases(clause: Clause) -> bool:
    objects = [word for word in clause.verb.doc if word.dep_ in ("dobj", "dative") or word.head.lower_ == "by"]
    is_object_form = clause.subject is not None and clause.subject.text in AS_SUBJECT
    return not is_object_form and not any(word.lower_ in AS_OBJECT for word in objects)


def _plain(tokens: Iterable[Token]) -> list[str]:
    return [AS_OBJECT.get(word, word) for word in words(tokens)]


def _content(clause: Clause) -> Counter[object]:
    verbs = [clause.verb, *(word for word in clause.auxiliaries if word.tag_ != "MD")]
    others = _plain([word for word in clause.verb.doc if word not in verbs])
    return Counter([lemma_of(clause.verb), clause.tense, aspect(clause), *others])


RULE = Rule(
    "voice",
    detect,
    transform,
    validate,
    request="Say who will do what, and when.",
    examples=(
        "Our team will trace your parcel within two days of your call.",
        "A tribunal will examine the reason after you make a claim.",
        "The website will send a reset link when you enter your email address.",
    ),
)
