"""Whether a subject and an object can change places, and the sentence still say the same."""

import itertools

from sayable_training.minimal.english import lexicon
from sayable_training.minimal.english.clause import Clause
from sayable_training.minimal.english.finite_verbs import may_be_a_verb
from sayable_training.minimal.english.forms import verb_lemmas
from sayable_training.minimal.english.nouns import children, is_joined
from sayable_training.minimal.english.text import words
from sayable_training.minimal.rule import Doubt, Sentence, Skip, Token

MOST_WORDS = 16  # in a phrase that moves
_THIRD_PERSON = {"he", "him", "his", "she", "her", "it", "its", "they", "them", "their", "own", "other", "same"}
_NEGATIVE = {"no", "not", "never", "none", "nobody", "nothing", "neither", "few", "rarely", "hardly", "seldom"}
_QUANTIFIERS = {"any", "anything", "anyone", "all", "every", "each", "some", "many", "much", "both", "either", "or"}
_FOCUS = {"only", "just", "even", "all", "both", "each", "simply", "merely", "mainly", "mostly", "primarily"}
_TELLS_A_RESULT = ("allowing", "ensuring", "making", "giving", "creating", "including", "depending", "using")
_OPENS_A_DESCRIPTION = ("as", "like", "unlike", "with", "while", "though", "although", "together")
_DANGLES = "its opening describes the subject"


def subject_phrase(clause: Clause, subject: Token) -> Sentence:
    """The subject's words, if they can leave their place."""
    document = subject.doc
    phrase = document[subject.left_edge.i : subject.right_edge.i + 1]
    opening, middle = document[: phrase.start], document[phrase.end : clause.verb.i]
    if is_joined(subject):
        raise Skip("it has joined subjects")
    if subject.pos_ not in ("NOUN", "PROPN", "PRON") or subject.dep_ not in ("nsubj", "nsubjpass"):
        raise Skip("the subject is not a noun")
    if _FOCUS & set(words(middle)) or words(opening[-1:]) == ["only"]:
        raise Skip("a word such as only would change its scope")
    if any(word.dep_ not in ("aux", "auxpass", "neg", "advmod") for word in middle):
        raise Doubt("it is unclear where the subject ends")
    if opening and opening[-1].text != "," and opening[-1].pos_ not in ("ADV", "CCONJ"):
        raise Doubt("it is unclear where the subject starts")
    if opening and _describes_the_subject(opening):
        raise Skip(_DANGLES)
    return phrase


def _describes_the_subject(opening: Sentence) -> bool:
    """As "Upon landing," and "As a member," do."""
    if any(word.dep_ in ("nsubj", "nsubjpass") and word.head.dep_ != "relcl" for word in opening):
        return False
    participles = [word for word in opening[:4] if word.tag_ == "VBN" or word.lower_.endswith("ing")]
    is_participle = any(word.lower_ not in lexicon.ADVERBIAL for word in participles)
    return is_participle or opening[0].lower_ in _OPENS_A_DESCRIPTION


def check_swap(clause: Clause, first: Sentence, second: Sentence) -> None:
    document, before, after = first.doc, set(words(first)), set(words(second))
    is_long = any(len(p) > MOST_WORDS or any(w.is_punct and w.text not in "-," for w in p) for p in (first, second))
    if is_long or "," in before or (is_joined(second.root) and any(word.tag_ == "PRP" for word in second)):
        raise Doubt("a phrase is too involved to move")
    is_negated = clause.is_negated or _NEGATIVE & set(words(document[first.end : clause.verb.i]))
    if before & (_NEGATIVE | {"only"}) or ((is_negated or after & _NEGATIVE) and (before | after) & _QUANTIFIERS):
        raise Skip("a negation would change its scope")
    if second.root.tag_ == "PRP" and after & set(words(document[: first.start])) and document[0].tag_ == "TO":
        raise Skip(_DANGLES)  # "To help you, I will call you."
    may_refer_back = len(second) > 1 and after & _THIRD_PERSON and not before & {"i", "we", "you"}
    if may_refer_back or any(word.lower_.endswith(("self", "selves")) for word in document[second.start :]):
        raise Skip("a pronoun refers back to the subject")
    links = [word for word in document[second.start : -2] if word.pos_ == "CCONJ"]
    if any(_may_share_the_subject(clause, link) or _may_share_the_verb(link, second) for link in links):
        raise Doubt("a later part may share the subject or the verb")


def _may_share_the_subject(clause: Clause, link: Token) -> bool:
    """Whatever the parser made of "will read your claim and work on it", a word in the main verb's form follows."""
    word = link.nbor(2 if link.nbor().pos_ == "ADV" else 1)
    lemmas, following = verb_lemmas(word.lower_), words(word.doc[word.i + 1 : word.i + 2])
    form = "VB" if word.lower_ in lemmas else "VBZ" if word.lower_.endswith("s") else word.tag_
    has_its_form = bool(lemmas) and form == clause.verb.tag_.replace("VBP", "VB")
    ends_a_phrase = word.pos_ == "NOUN" and set(following) <= {".", ",", "of", *lexicon.ADVERBIAL}
    return may_be_a_verb(word) or (has_its_form and not ends_a_phrase and word.dep_ not in ("compound", "nsubj"))


def _may_share_the_verb(link: Token, second: Sentence) -> bool:
    """As in "uses pesto as the sauce and cheese as the topping": the same little word on both sides of the link."""
    earlier, later = link.doc[second.end : max(link.i, second.end)], link.doc[link.i + 2 : link.i + 7]
    little = {word.lower_ for word in earlier if word.pos_ in ("ADP", "PART")} - {"of"}
    has_own_verb = any(Clause(verb).is_statement for verb in children(link.head, "conj"))
    return bool(little & set(words(later))) and link.nbor().pos_ != "ADP" and not has_own_verb


def check_tail(moved: Sentence, tail: Sentence) -> None:
    """`tail` is what will follow the old subject in its new place."""
    if len(tail) > 1 and any(word.pos_ in ("VERB", "AUX") and word.i > moved.root.i for word in moved):
        raise Doubt("what follows would join the subject's own clause")
    rest = [word for word in tail if word.pos_ != "ADV"]
    for before, word in itertools.pairwise(rest):
        if before.lower_ in (",", "while") and word.tag_ == "VBG" and word.lower_ not in _TELLS_A_RESULT:
            raise Doubt("a participle may describe the subject")
