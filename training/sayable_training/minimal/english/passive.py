"""From the active voice to the passive, and back."""

import re

from sayable_training.minimal.english import lexicon
from sayable_training.minimal.english.clause import Clause, aspect, is_idiom, is_manner
from sayable_training.minimal.english.forms import AS_OBJECT, AS_SUBJECT, Person, finite, inflected, lemma_of
from sayable_training.minimal.english.nouns import can_act, children, is_time, person_of
from sayable_training.minimal.english.phrases import UNCLEAR, phrase_after
from sayable_training.minimal.english.swapping import check_swap, check_tail, subject_phrase
from sayable_training.minimal.english.text import inside, joined, words
from sayable_training.minimal.rule import Doubt, Sentence, Skip, Token


def to_passive(sentence: Sentence, clause: Clause, subject: Token) -> str:
    verb = clause.verb
    patient = _object(clause)
    actor = subject_phrase(clause, subject)
    if subject.lower_ in ("it", "this", "that", "these", "those", "one"):
        raise Skip("the subject names no actor")
    if lemma_of(verb) == "take" and not can_act(subject):
        raise Skip("the verb is stative, or part of an idiom")
    phrase = sentence[patient.left_edge.i : patient.i + 1] if patient.dep_ == "dative" else phrase_after(verb, patient)
    particle = sentence[verb.i + 1 : phrase.start]
    if any(word.dep_ != "prt" for word in particle) or phrase[0].lower_ == "to":  # "charges up to 11 kW"
        raise Doubt(UNCLEAR)
    check_swap(clause, actor, phrase)
    end = phrase.end
    if patient.dep_ == "dative":  # the other object stays with the verb: "You are sent a code by us."
        end = phrase_after(verb, children(verb, "dobj")[0]).end
    elif end < len(sentence) - 1 and (sentence[end].dep_ == "prt" or _ends_with_adverb(sentence[end:])):
        end += 1
    elif end < len(sentence) and is_manner(sentence[end]) and sentence[end].lower_ != "directly":
        raise Doubt("it is unclear where the adverb belongs")
    check_tail(actor, sentence[end:])
    verbs = _passive_verbs(clause, sentence[actor.end : verb.i], _person(patient))
    moved = [_in_case(phrase, AS_SUBJECT), verbs, particle.text, sentence[phrase.end : end].text]
    return joined(sentence[: actor.start].text, *moved, "by", _in_case(actor, AS_OBJECT), sentence[end:].text)


def to_active(sentence: Sentence, clause: Clause, subject: Token) -> str:
    verb = clause.verb
    agent = _agent(clause)
    patient, actor = subject_phrase(clause, subject), phrase_after(verb, agent)
    check_swap(clause, patient, actor)
    between, tail = sentence[verb.i + 1 : agent.head.i], sentence[actor.end :]
    if actor.start != agent.head.i + 1 or any(word.pos_ in ("VERB", "PUNCT", "CCONJ") for word in between):
        raise Doubt("it is unclear which verb the actor belongs to")
    if between and between[-1].pos_ == "ADP" and between[-1].dep_ != "prt":
        raise Doubt("a preposition has lost its object")
    check_tail(patient, sentence[between.start :] if between else tail)
    verbs = _active_verbs(clause, sentence[patient.end : verb.i], _person(agent))
    moved = [_in_case(actor, AS_SUBJECT), verbs, _in_case(patient, AS_OBJECT), between.text]
    return joined(sentence[: patient.start].text, *moved, tail.text)


def _object(clause: Clause) -> Token:
    """The object that becomes the subject."""
    verb, lemma = clause.verb, lemma_of(clause.verb)
    objects = children(verb, "dobj")
    if lemma == "be":
        raise Skip("the verb is a copula")
    if lemma in lexicon.STATIVE or is_idiom(verb):
        raise Skip("the verb is stative, or part of an idiom")
    if clause.shares_subject:
        raise Skip("it has joined verbs")
    if not objects:
        raise Skip("the verb is intransitive, or its object is a clause")
    if not _is_a_party(objects[0]):
        raise Skip("the object is a time or an amount")
    if len(objects) > 1 or children(verb, "ccomp", "oprd", "acomp", "attr", "dep"):
        raise Doubt("more than an object follows the verb")
    if receivers := [word for word in children(verb, "dative") if word.pos_ != "ADP"]:
        if lemma not in lexicon.GIVING:
            raise Skip("the verb has two objects")
        return receivers[0]
    return objects[0]


def _agent(clause: Clause) -> Token:
    agents = [noun for by in children(clause.verb, "agent") for noun in children(by, "pobj")]
    if not agents or not _is_a_party(agents[0]):
        raise Skip("the passive names no actor")
    agent = agents[0]
    if agent.tag_ == "NN" and not children(agent, "det", "poss") and agent.lower_ not in lexicon.TEAMS:
        raise Doubt("what follows by may be a means, and no actor")  # by email, by law
    if clause.shares_subject:
        raise Skip("it has joined verbs")
    if lemma_of(clause.verb) in lexicon.STATIVE or lemma_of(clause.auxiliaries[-1]) != "be":
        raise Skip("the verb is stative, or part of an idiom")
    return agent


def _is_a_party(noun: Token) -> bool:
    """Whether it can act or be acted on, as "by Friday" and "grew three inches" can't."""
    is_amount = is_time(noun) or noun.like_num or noun.lemma_ in lexicon.UNITS
    return noun.pos_ in ("NOUN", "PROPN", "PRON") and not is_amount


def _ends_with_adverb(rest: Sentence) -> bool:
    stands_alone = rest[1].is_punct or rest[1].lower_ in lexicon.ADVERBIAL
    return is_manner(rest[0]) and stands_alone and rest[0].head.i < rest.start


def _person(noun: Token) -> Person:
    if (person := person_of(noun)) is None:
        raise Doubt("it is unclear whether the new subject is singular")
    return person


def _in_case(phrase: Sentence, forms: dict[str, str]) -> str:
    return forms.get(phrase.text.lower()) or inside(phrase)


def _passive_verbs(clause: Clause, middle: Sentence, person: Person) -> str:
    is_perfect, is_progressive = aspect(clause)
    if is_progressive and len(clause.auxiliaries) > 1:
        raise Skip("its passive would need been being")
    participle = _as_written(clause.verb, inflected(lemma_of(clause.verb), "VBN"))
    if not clause.auxiliaries:
        if clause.verb.lower_ == lemma_of(clause.verb) == inflected(lemma_of(clause.verb), "VBD"):
            raise Doubt("the verb is the same in both tenses")
        return _spelled([finite("be", clause.tense or "present", person), middle.text, participle])
    if lemma_of(clause.finite) == "do":
        return _spelled([*_agreeing(clause, middle, person, "be"), participle])
    parts = _agreeing(clause, middle, person, lemma_of(clause.finite))
    place = len(middle) - (is_manner(middle[-1]) and middle[-2].pos_ != "ADV")  # "must be carefully examined"
    parts.insert(place, "being" if is_progressive else "been" if is_perfect else "be")
    return _spelled([*parts, participle])


def _active_verbs(clause: Clause, middle: Sentence, person: Person) -> str:
    be, lemma = clause.auxiliaries[-1], lemma_of(clause.verb)
    if be != clause.finite:
        parts = _agreeing(clause, middle, person, lemma_of(clause.finite))
        del parts[be.i - middle.start]
        return _spelled([*parts, inflected(lemma, {"being": "VBG", "been": "VBN"}.get(be.lower_, "VB"))])
    if "not" in words(middle):
        return _spelled([*_agreeing(clause, middle, person, "do"), lemma])
    verb = _as_written(clause.verb, finite(lemma, clause.tense or "present", person))
    return _spelled([*(word.text for word in middle if word != be), verb])


def _as_written(verb: Token, form: str) -> str:
    """A regular past and its participle are one word, so "cancelled" mustn't come back as "canceled"."""
    is_past = verb.tag_ in ("VBD", "VBN") and verb.lower_.endswith(("ed", "t"))
    return verb.lower_ if is_past and form.endswith("ed") and form != lemma_of(verb) else form


def _agreeing(clause: Clause, middle: Sentence, person: Person, lemma: str) -> list[str]:
    """The words between subject and verb, with `lemma` for the first auxiliary, in the form for the new subject."""
    first = clause.finite
    if first.lower_[1:] == "d":
        raise Doubt("'d may stand for would or for had")
    if clause.tense is not None:
        new = finite(lemma, clause.tense, person)
    else:
        new = "will" if first.lower_[1:] == "ll" else first.text
    return [new if word == first else word.text for word in middle]


def _spelled(parts: list[str]) -> str:
    text = re.sub(r"\bam n['’]t", "am not", " ".join(filter(None, parts)))
    return re.sub(r" (?=n['’]t\b)|(?<=\bcan) (?=not\b)", "", text)
