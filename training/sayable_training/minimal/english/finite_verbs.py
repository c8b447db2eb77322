"""Which words of a sentence carry a tense. Tags alone don't tell, as a plural present looks like an infinitive."""

import itertools

from sayable_training.minimal.english.clause import Clause, is_idiom
from sayable_training.minimal.english.forms import Tense, can_be_a_noun, lemma_of, verb_lemmas
from sayable_training.minimal.english.nouns import children
from sayable_training.minimal.rule import Doubt, Token

_UNCLEAR = "it is unclear which verbs carry the tense"
_BARE_INFINITIVE = ("help", "let", "make", "see", "hear", "watch", "have")
_SUBJUNCTIVE = ("recommend", "suggest", "require", "request", "ask", "insist", "demand", "propose", "advise")
_OPENS_A_CLAUSE = ("before", "after", "until", "as", "since", "than", "once", "when", "while", "because", "if")


def tense_of(word: Token) -> Tense | None:
    """Raises Doubt for a word that may carry one, since a verb left behind would spoil the sentence."""
    if word.pos_ not in ("VERB", "AUX"):
        if may_be_a_verb(word) or _opens_a_clause_with_no_verb(word):
            raise Doubt(_UNCLEAR)
        return None
    clause = Clause(word.head if word.dep_ in ("aux", "auxpass") else word)
    if word != clause.finite or word.tag_ in ("VBG", "MD") or _is_hyphenated(word):
        return None
    if word.dep_ != "ROOT" and word.tag_ in ("VB", "VBP") and _may_be_no_statement(word):
        raise Doubt(_UNCLEAR)
    if clause.subject is not None:
        return _with_own_subject(clause)
    if clause.verb.dep_ == "conj":
        return _when_joined(clause)
    if clause.tense or (word.tag_ == "VB" and word.dep_ not in ("xcomp", "ccomp")):
        raise Doubt(_UNCLEAR)
    return None


def _with_own_subject(clause: Clause) -> Tense | None:
    tag = clause.finite.tag_
    governor = lemma_of(clause.verb.head) if clause.verb.dep_ == "ccomp" else None
    is_bare = governor in _BARE_INFINITIVE and not children(clause.verb, "mark")
    if tag in ("VB", "VBP") and is_bare and not is_idiom(clause.verb.head):
        return None  # "lets you choose", but not "makes sure you choose"
    if tag in ("VB", "VBN") or (tag == "VBP" and governor in _SUBJUNCTIVE) or not clause.agrees():
        raise Doubt(_UNCLEAR)
    return clause.tense


def _when_joined(clause: Clause) -> Tense | None:
    tag, first = clause.finite.tag_, Clause(clause.verb.head)
    shared = tense_of(first.finite)
    between = clause.verb.doc[first.verb.i : clause.verb.i]
    if tag in ("VB", "VBP") and shared and not first.auxiliaries and any(word.tag_ == "TO" for word in between):
        raise Doubt(_UNCLEAR)  # "I ask you to relax, explore and enjoy"
    if tag in ("VBZ", "VBD") or (tag == "VBP" and shared):
        return clause.tense
    if tag == "VBN" and (first.verb.tag_ in ("VBN", "JJ") or first.verb.lemma_ == "be"):
        return None  # "is checked and signed"
    if tag == "VB" and first.verb.tag_ == "VB" and (shared is None or first.auxiliaries):
        if clause.verb.lower_ in ("need", "want", "have", "hope", "wish", "require") and shared is None:
            raise Doubt(_UNCLEAR)  # "you are unable to pay and need help"
        return None  # "to check and sign"
    if tag == "VB" and shared == "present" and first.finite.tag_ != "VBZ":
        return "present"
    raise Doubt(_UNCLEAR)


def _may_be_no_statement(word: Token) -> bool:
    """As in "(think Paris)", "the look and feel of" and "the transcription start sites"."""
    before, after = word.doc[word.i - 1], word.doc[min(word.i + 1, len(word.doc) - 1)]
    in_a_compound = word.tag_ == "VBP" and before.tag_ == "NN" and after.pos_ == "NOUN"
    return before.text == "(" or in_a_compound or (before.pos_ == "CCONJ" and after.lower_ == "of")


def _opens_a_clause_with_no_verb(word: Token) -> bool:
    """Then its verb was taken for a noun, as in "if a dog's tail wags"."""
    if word.lower_ not in ("if", "when", "while", "because", "unless", "although", "whenever"):
        return False
    clause = list(itertools.takewhile(lambda each: each.text != ",", word.doc[word.i + 1 :]))
    has_subject = bool(clause) and clause[0].pos_ in ("DET", "NOUN", "PRON", "PROPN") and clause[0].lower_ != "any"
    return has_subject and not any(each.tag_ in ("VBZ", "VBP", "VBD", "MD") for each in clause)


def _is_hyphenated(word: Token) -> bool:
    return any(other.tag_ == "HYPH" for other in word.doc[max(word.i - 1, 0) : word.i + 2]) and word.tag_ != "VBZ"


def may_be_a_verb(word: Token) -> bool:
    """The parser may see nouns in "... and issues a refund" and in "before the spark plug fires"."""
    if not (0 < word.i < len(word.doc) - 1 and word.pos_ == "NOUN" and verb_lemmas(word.lower_)):
        return False
    before, after = word.nbor(-1), word.nbor()
    if word.tag_ == "NNS" and not can_be_a_noun(word.lower_):
        return True
    has_object = after.tag_ in ("DT", "PRP$") or after.lower_ in ("it", "them")
    follows_a_link = before.lower_ in ("and", "or", ",", "that", "which", "who")
    if word.tag_ != "NNS":
        return follows_a_link and has_object
    ends_a_clause = before.tag_ == "NN" and word.dep_ == "pobj" and word.head.lower_ in _OPENS_A_CLAUSE
    return has_object or ends_a_clause or (follows_a_link and after.pos_ in ("NOUN", "ADJ", "PROPN", "NUM"))
