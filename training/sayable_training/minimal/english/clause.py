"""A verb with its subject and auxiliaries."""

from dataclasses import dataclass

from sayable.grammar import main_verb
from sayable_training.minimal.english import lexicon
from sayable_training.minimal.english.forms import Person, Tense, lemma_of
from sayable_training.minimal.english.nouns import children, person_of
from sayable_training.minimal.rule import Doubt, Sentence, Skip, Token

SUBJECTS = ("nsubj", "nsubjpass", "csubj", "csubjpass", "expl")
_TENSES: dict[str, Tense] = {"VBZ": "present", "VBP": "present", "VBD": "past"}


@dataclass(frozen=True)
class Clause:
    verb: Token

    @property
    def subject(self) -> Token | None:
        return next(reversed(children(self.verb, *SUBJECTS)), None)

    @property
    def auxiliaries(self) -> list[Token]:
        return [word for word in children(self.verb, "aux", "auxpass") if word.i < self.verb.i]

    @property
    def finite(self) -> Token:
        """The first verb, which carries the tense."""
        return [*self.auxiliaries, self.verb][0]

    @property
    def tense(self) -> Tense | None:
        """None after a modal, and in a command."""
        return _TENSES.get(self.finite.tag_)

    @property
    def is_statement(self) -> bool:
        return self.subject is not None and (self.tense is not None or self.finite.tag_ == "MD")

    @property
    def is_command(self) -> bool:
        has_no_tense = self.verb.tag_ in ("VB", "VBP") and self.finite.lower_ in (self.verb.lower_, "do")
        return self.subject is None and has_no_tense

    @property
    def is_negated(self) -> bool:
        return bool(children(self.verb, "neg"))

    @property
    def shares_subject(self) -> list[Token]:
        """The verbs that are joined to this one and have no subject of their own."""
        joined = [verb for verb in children(self.verb, "conj") if Clause(verb).subject is None]
        return [each for verb in joined for each in (verb, *Clause(verb).shares_subject)]

    @property
    def is_run_on(self) -> bool:
        return any(map(_stands_alone, self.verb.lefts))

    def agrees(self) -> bool:
        """False only where the subject's number is plain and the verb has another."""
        person = person_of(self.subject) if self.subject is not None else None
        return person is None or person in _persons_allowed(self.finite)


def _persons_allowed(verb: Token) -> tuple[Person, ...]:
    if verb.lower_ in ("am", "are", "was"):
        return ("I",) if verb.lower_ == "am" else ("plural",) if verb.lower_ == "are" else ("I", "singular")
    if verb.lower_ == "were":
        return ("plural",)
    return (
        ("singular",) if verb.tag_ == "VBZ" else ("I", "plural") if verb.tag_ == "VBP" else ("I", "singular", "plural")
    )


def main_clause(sentence: Sentence) -> Clause | None:
    verb = main_verb(sentence)
    return None if verb is None else Clause(verb)


def statement(sentence: Sentence) -> tuple[Clause, Token]:
    """The main clause and its subject, where the sentence states something and its parse holds together."""
    clause = main_clause(sentence)
    if clause and clause.is_command:
        raise Skip("it is a command")
    if clause is None or clause.subject is None or not clause.is_statement:
        raise Doubt("no subject and main verb were found")
    if clause.subject.i > clause.finite.i:
        raise Skip("the subject follows the verb")
    if any(word.lower_ in lexicon.ADVERBIAL for word in children(clause.verb, "mark")):
        raise Skip("it has no main clause")
    subjects = [word for word in children(clause.verb, *SUBJECTS) if word.dep_ != "expl"]
    if len(subjects) > 1 or clause.is_run_on:
        raise Doubt("several clauses are run together")
    if not clause.agrees():
        raise Doubt("the subject and the verb don't seem to agree")
    return clause, clause.subject


def _stands_alone(word: Token) -> bool:
    """Whether what opens a sentence is a main clause too, or something that the parser couldn't place."""
    if word.dep_ == "advcl" and Clause(word).is_command:
        return not children(word, "mark")
    if word.dep_ == "advcl" and Clause(word).is_statement:
        return word.left_edge.pos_ in ("NOUN", "PROPN", "PRON", "DET", "ADJ")
    return word.dep_ in ("ccomp", "dobj") or (word.dep_ == "dep" and word.lower_ not in ("both", "all", "each"))


def aspect(clause: Clause) -> tuple[bool, bool]:
    """Whether it is perfect, and whether it is progressive."""
    is_perfect = any(lemma_of(word) == "have" for word in clause.auxiliaries)
    return is_perfect, any(word.tag_ == "VBG" for word in (*clause.auxiliaries, clause.verb))


def is_manner(word: Token) -> bool:
    """Whether it is an adverb that tells how something is done."""
    return word.pos_ == "ADV" and word.lower_.endswith("ly") and word.lower_ not in lexicon.NOT_MANNER


def is_idiom(verb: Token) -> bool:
    objects = lexicon.IDIOMS.get(lemma_of(verb), ())
    return any(noun.lemma_.lower() in objects for noun in children(verb, "dobj", "ccomp", "acomp"))
