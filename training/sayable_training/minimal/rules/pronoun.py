"""Chosen: "It must consider all the evidence." Rejected: "The tribunal must consider all the evidence." """

from sayable_training.minimal.english import lexicon
from sayable_training.minimal.english.clause import Clause, main_clause, statement
from sayable_training.minimal.english.finite_verbs import may_be_a_verb
from sayable_training.minimal.english.forms import finite, is_common_word, lemma_of
from sayable_training.minimal.english.nouns import children, is_joined, is_person, is_time, person_of
from sayable_training.minimal.english.text import capitalised, replaced
from sayable_training.minimal.rule import Doubt, Rule, Sentence, Skip, Token

MOST_WORDS = 7  # a longer subject says more than a pronoun can stand for
_SHORT_OPENING = 4  # tokens, as in "In most cases,"
_FORMS = {
    "it": ("it", "its", "itself"),
    "they": ("they", "them", "their", "themselves"),
    "he": ("he", "him", "his", "himself"),
    "she": ("she", "her", "herself"),
}
_QUANTIFIERS = ("each", "every", "no", "any", "some", "many", "most", "few", "several", "all", "both", "either", "much")
_CONTRASTS = (
    "only",
    "even",
    "other",
    "another",
    "neither",
    "certain",
    "various",
    "different",
    "not",
    "such",
    "everyone",
)


def detect(sentence: Sentence) -> bool | None:
    clause = main_clause(sentence)
    if clause is None or clause.subject is None or clause.subject.dep_ not in ("nsubj", "nsubjpass"):
        return None
    return clause.subject.tag_ == "PRP"


def transform(sentence: Sentence) -> str:
    clause, subject = statement(sentence)
    if subject.dep_ not in ("nsubj", "nsubjpass") or subject.pos_ not in ("NOUN", "PROPN"):
        raise Skip("the subject is not a noun")
    phrase = sentence[subject.left_edge.i : subject.right_edge.i + 1]
    _check(clause, subject, phrase)
    pronoun = _pronoun(subject)
    _check_references(pronoun, phrase, sentence)
    changes = dict.fromkeys(phrase, "") | {phrase[-1]: pronoun}
    if pronoun == "they" and person_of(subject) != "plural":
        changes |= _as_plural(clause)
    return capitalised(replaced(sentence, changes))


def _check(clause: Clause, subject: Token, phrase: Sentence) -> None:
    if is_joined(subject):
        raise Skip("it has joined subjects")
    if any(word.dep_ in ("relcl", "acl", "appos") or word.pos_ == "AUX" for word in phrase) or len(phrase) > MOST_WORDS:
        raise Skip("the subject holds a clause or a description that a pronoun would lose")
    if subject.lemma_ in lexicon.QUANTITIES or any(
        word.lower_ in _QUANTIFIERS + _CONTRASTS or word.like_num or word.tag_ in ("JJS", "RBS", "JJR")
        for word in phrase
    ):
        raise Skip("the subject is counted or compared")
    has_clause = children(clause.verb, "ccomp", "xcomp") or clause.verb.nbor().dep_ == "mark"
    if lemma_of(clause.verb) == "be" and (has_clause or is_time(subject)):
        raise Skip("the verb only says what the subject is")  # "The reason is that ..."
    between = phrase.doc[phrase.end : clause.finite.i]
    before = phrase.doc[phrase.start - 1] if phrase.start else None
    runs_on = clause.finite.tag_ == "VBD" and clause.finite.nbor().lower_ in ("is", "was", "are", "were")
    if (
        runs_on
        or any(word.pos_ != "ADV" for word in between)
        or any(word.is_punct and word.text != "-" for word in phrase)
    ):
        raise Doubt("it is unclear where the subject ends")
    if before is not None and before.text != "," and before.lower_ not in ("but", "and", "so", "then"):
        raise Doubt("it is unclear where the subject starts")


def _pronoun(subject: Token) -> str:
    names = {word.lower_ for word in (subject, *children(subject, "compound")) if word == subject or word.is_title}
    if subject.i == 0 and subject.is_title and not is_common_word(subject.lower_):
        raise Doubt("it is unclear which pronoun the subject takes")  # Eratosthenes is no plural
    if person_of(subject) == "plural" or subject.lower_ in lexicon.TEAMS:
        return "they"
    if names & (lexicon.MEN | lexicon.WOMEN) and (is_person(subject) or not children(subject, "det")):
        return "she" if names & lexicon.WOMEN else "he"
    person = is_person(subject)
    if person is None or person_of(subject) is None:
        raise Doubt("it is unclear which pronoun the subject takes")
    return "they" if person else "it"


def _check_references(pronoun: str, phrase: Sentence, sentence: Sentence) -> None:
    """No pronoun in the sentence may gain or lose what it refers to."""
    subject = phrase.root
    others = [word for word in sentence if not phrase.start <= word.i < phrase.end]
    for word in others:
        is_object = word.dep_ in ("dobj", "pobj", "dative") or word.head.dep_ == "ccomp"
        if word.lower_ in _FORMS[pronoun][:2] and word.tag_ == "PRP" and (is_object or word.i < phrase.start):
            raise Skip("the same pronoun already stands for something else")
    is_plural = pronoun == "they"
    earlier = [word for word in others if word.i < phrase.start and word.pos_ == "NOUN" and not is_time(word)]
    fitting = [word for word in earlier if bool(word.tag_ == "NNS" or is_person(word)) == is_plural]
    if phrase.start > _SHORT_OPENING and fitting:
        raise Skip("the pronoun would stand for an earlier noun")
    rivals = {form for rival in _other_pronouns(subject) - {pronoun} for form in _FORMS[rival]}
    if any(word.lower_ in rivals and not _has_nearer_noun(word, phrase) for word in others):
        raise Doubt("another pronoun may stand for the subject")
    if children(subject, "prep", "poss") and any(word.lower_ in forms for forms in _FORMS.values() for word in others):
        raise Doubt("another pronoun may stand for a part of the subject")


def _other_pronouns(subject: Token) -> set[str]:
    """What a writer may have called the subject later in the sentence."""
    if subject.tag_ == "NNS":
        return set()
    if subject.lemma_.lower() in lexicon.BODIES | lexicon.TEAMS:
        return {"it", "they"}
    return {"he", "she", "they"} if is_person(subject) else {"he", "she"}  # it may be a person that the lists lack


def _has_nearer_noun(pronoun: Token, phrase: Sentence) -> bool:
    """As in "The court reads the claims and answers them"."""
    is_plural, between = pronoun.lower_ in _FORMS["they"], pronoun.doc[phrase.end : pronoun.i]
    fitting = [word for word in between if word.tag_ == ("NNS" if is_plural else "NN")]
    return bool(fitting) and (is_plural or pronoun.lower_ in _FORMS["it"])


def _as_plural(clause: Clause) -> dict[Token, str]:
    verbs = [clause.finite, *(Clause(verb).finite for verb in clause.shares_subject)]
    for word in clause.verb.doc[clause.verb.i + 1 :]:
        follows_a_link = word.nbor(-1).lower_ in ("and", "or", "but", "then", ",")
        if follows_a_link and word not in verbs and (word.tag_ == "VBZ" or may_be_a_verb(word)):
            raise Doubt("another verb may share the subject")
    return {verb: _plural(verb) for verb in verbs if _is_singular(verb)}


def _is_singular(verb: Token) -> bool:
    return verb.tag_ == "VBZ" or verb.lower_ == "was"


def _plural(verb: Token) -> str:
    return finite(lemma_of(verb), "past" if verb.lower_ == "was" else "present", "plural")


def validate(chosen: Sentence, rejected: Sentence) -> bool:
    """Apart from the subject, only a verb's number may differ."""
    new, old = _without_subject(chosen), _without_subject(rejected)
    return len(new) == len(old) and all(
        word.lower_ == was.lower_ or (_is_singular(was) and word.lower_ == _plural(was))
        for word, was in zip(new, old, strict=True)
    )


def _without_subject(sentence: Sentence) -> list[Token]:
    subject = {word for head in children(sentence.root, "nsubj", "nsubjpass") for word in head.subtree}
    return [word for word in sentence if word not in subject]


RULE = Rule(
    "pronoun",
    detect,
    transform,
    validate,
    request='Begin with "The" and one noun.',
    examples=(
        "The courier will trace your parcel and give you a new delivery date.",
        "The law requires a fair reason and proper notice for almost every dismissal.",
        "The website lets you choose a new password from the settings page of your account.",
    ),
)
