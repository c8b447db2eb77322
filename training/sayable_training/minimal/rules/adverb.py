"""Chosen: "The court carefully examines each case." Rejected: "The court examines each case." """

from sayable.grammar import is_passive
from sayable_training.minimal.english import lexicon
from sayable_training.minimal.english.clause import Clause, is_idiom, is_manner, main_clause, statement
from sayable_training.minimal.english.forms import lemma_of
from sayable_training.minimal.english.nouns import can_act, children, is_time
from sayable_training.minimal.english.text import inside, joined, words
from sayable_training.minimal.rule import Doubt, Rule, Sentence, Skip, Token

_NEGATIVES = ("no", "nobody", "none", "nothing", "neither", "few", "rarely", "seldom", "hardly")


def detect(sentence: Sentence) -> bool | None:
    clause = main_clause(sentence)
    return None if clause is None else bool(_adverbs(clause.verb))


def _adverbs(verb: Token) -> list[Token]:
    """The parser sometimes hangs the adverb in front of a verb on that verb's auxiliary."""
    return [w for w in verb.sent if w.lower_ in lexicon.EVALUATIVE and (w.head == verb or w.i == verb.i - 1)]


def transform(sentence: Sentence) -> str:
    clause = main_clause(sentence)
    if clause is None or not clause.is_command:
        clause, _ = statement(sentence)
    _check(clause, sentence)
    verb = clause.verb
    if present := _adverbs(verb):
        adverb = present[0]
        if len(present) > 1 or list(adverb.children) or (adverb.i and adverb.nbor(-1).pos_ in ("CCONJ", "PUNCT")):
            raise Doubt("the adverb is part of a longer phrase")
        if adverb.i > verb.i and adverb.lower_ not in ("carefully", "thoroughly", "thoughtfully"):
            raise Skip("the adverb is the point of the sentence")  # "Treat your staff fairly."
        return joined(sentence[: adverb.i].text, sentence[adverb.i + 1 :].text)
    if any(is_manner(word) for word in verb.children) or any(word.lower_ in lexicon.EVALUATIVE for word in sentence):
        raise Skip("it already has an adverb of manner")
    suited = lexicon.ADVERB_FOR.get(lemma_of(verb))
    if suited is None or (suited == "duly" and (clause.is_command or clause.finite.lower_ in ("can", "could", "may"))):
        raise Doubt("no adverb is known to suit the verb")
    if clause.subject is not None and not _acts(clause, sentence):
        raise Skip("the subject is not a person or a body that acts")
    if verb.i and verb.nbor(-1).lower_.endswith("ly") and verb.nbor(-1).pos_ == "ADV":
        raise Doubt("two adverbs would meet")
    if verb.i and not verb.nbor(-1).whitespace_:
        raise Doubt("the verb is part of a longer word")
    return joined(sentence[: verb.i].text, suited, inside(sentence[verb.i :]))


def _check(clause: Clause, sentence: Sentence) -> None:
    verb = clause.verb
    if lemma_of(verb) == "be":
        raise Skip("the verb is a copula")
    if lemma_of(verb) in lexicon.STATIVE or is_idiom(verb) or any(map(is_time, children(verb, "dobj"))):
        raise Skip("the verb is stative, or part of an idiom")
    if not (children(verb, "dobj") or is_passive(sentence) or _asks(verb) or _shares_object(verb)):
        raise Skip("the verb is intransitive")
    # "does not carefully check" says that it does check.
    if clause.is_negated or any(word.lower_ in _NEGATIVES for word in sentence[: verb.i + 2]):
        raise Skip("it is negated")


def _asks(verb: Token) -> bool:
    """As in "checks whether" and "explains how"."""
    return any(clause.left_edge.lower_ in ("whether", "how", "what") for clause in children(verb, "ccomp", "xcomp"))


def _shares_object(verb: Token) -> bool:
    return any(other.i == verb.i + 2 and children(other, "dobj") for other in children(verb, "conj"))


def _acts(clause: Clause, sentence: Sentence) -> bool:
    if not is_passive(sentence):
        return any(map(can_act, children(clause.verb, "nsubj")))
    if actors := [actor for by in children(clause.verb, "agent") for actor in children(by, "pobj")]:
        return can_act(actors[0])
    # With no actor, "is set in Rome" and "is made of wood" tell of states.
    return clause.finite.lower_ in ("must", "should", "will") or lemma_of(clause.verb) in lexicon.ACTS["thoroughly"]


def validate(chosen: Sentence, rejected: Sentence) -> bool:
    adverbs = _adverbs(chosen.root)
    return len(adverbs) == 1 and words(word for word in chosen if word not in adverbs) == words(rejected)


RULE = Rule(
    "adverb",
    detect,
    transform,
    validate,
    request="Say who checks or reviews what.",
    examples=(
        "Our support team checks the tracking record of every parcel that arrives late.",
        "A judge examines the reasons that your employer gave for ending your contract.",
        "We verify your identity before we let you choose a new password.",
    ),
)
