"""Parses sentences, with a second reading for those whose verb the parser took for a noun.

That happens to many plain ones, such as "The department processes requests" and "Contact our team". They are parsed
again with a word in that place that can only be a verb.
"""

from collections.abc import Iterator, Sequence

from sayable.grammar import load_parser
from sayable_training.minimal.english.clause import Clause, main_clause
from sayable_training.minimal.english.forms import verb_lemmas
from sayable_training.minimal.english.nouns import children
from sayable_training.minimal.rule import Sentence, Token

MOST_GUESSES = 2
_BATCH = 128


def parse(texts: Sequence[str]) -> list[Sentence]:
    """Each text as one span. The parser may have found several sentences in it."""
    parser = load_parser()
    parsed = [_cause_first(document[:]) for document in parser.pipe(texts, batch_size=_BATCH)]
    guesses = [
        (place, word)
        for place, sentence in enumerate(parsed)
        if not _holds_together(sentence)
        for word in list(_possible_verbs(sentence))[:MOST_GUESSES]
    ]
    readings = parser.pipe((_with_a_plain_verb(word) for _, word in guesses), batch_size=_BATCH)
    for (place, word), reading in reversed(list(zip(guesses, readings, strict=True))):  # so the first guess wins
        if len(reading) == len(word.doc) and _is_main_verb(reading[word.i]):
            parsed[place] = _reworded(reading[:], word)
    return parsed


def _cause_first(sentence: Sentence) -> Sentence:
    """In "A, so B" the parser takes now one and now the other for the main clause. Both sides of a pair need A."""
    for first in sentence:
        second = first.head
        if first.dep_ == "ccomp" and second.dep_ == "ROOT" and ", so " in sentence[first.i : second.i].text:
            first.head, first.dep_ = first, "ROOT"
            second.head, second.dep_ = first, "conj"
    return sentence.doc[:]


def _holds_together(sentence: Sentence) -> bool:
    clause = main_clause(sentence)
    is_whole = clause is not None and (clause.is_command or (clause.is_statement and clause.agrees()))
    first = sentence[0]  # "Use compressed air to ..." is no story about a use
    may_command = first.tag_ == "NN" and first.dep_ == "nsubj" and first.head.i == 1 and first.head.tag_ == "VBD"
    return is_whole and not may_command and len(list(sentence.doc.sents)) == 1


def _possible_verbs(sentence: Sentence) -> Iterator[Token]:
    for word in sentence[:-1]:
        lemmas, before = verb_lemmas(word.lower_), word.nbor(-1) if word.i else None
        if not lemmas or word.pos_ == "AUX" or (word.i and not word.is_lower):
            continue
        is_base = word.lower_ in lemmas
        if before is None or before.lower_ in (",", "please"):
            fits = (
                is_base
                and word.tag_ != "NNS"
                and word.nbor().pos_ not in ("CCONJ", "PUNCT", "AUX")
                and word.nbor().lower_ != "of"
            )
        elif is_base:
            fits = before.tag_ in ("NNS", "RB")
        else:
            fits = before.tag_ in ("NN", "NNS", "NNP", "RB") and word.lower_.endswith(("s", "ed"))
        if fits and word.nbor().lower_ != "of":
            yield word


def _with_a_plain_verb(word: Token) -> str:
    is_base = word.lower_ in verb_lemmas(word.lower_)
    verb = "examine" if is_base else "examines" if word.lower_.endswith("s") else "took"
    text = word.doc.text
    return text[: word.idx] + (verb if word.i else verb.title()) + text[word.idx + len(word) :]


def _is_main_verb(word: Token) -> bool:
    """The stand-in is nearly always read as a verb, so the rest of the sentence has to fit it."""
    sentence = word.doc[:]
    if sentence.root != word or not _holds_together(sentence) or children(word, "dep", "ccomp"):
        return False
    return bool(children(word, "dobj")) or (Clause(word).is_command and word.nbor().pos_ == "ADP")


def _reworded(reading: Sentence, word: Token) -> Sentence:
    """The original words, with the reading's analysis."""
    from spacy.tokens import Doc

    lemmas = [token.lemma_ for token in reading]
    lemmas[word.i] = verb_lemmas(word.lower_)[0]
    return Doc(
        word.vocab,
        words=[token.text for token in word.doc],
        spaces=[bool(token.whitespace_) for token in word.doc],
        tags=[token.tag_ for token in reading],
        pos=[token.pos_ for token in reading],
        heads=[token.head.i for token in reading],
        deps=[token.dep_ for token in reading],
        lemmas=lemmas,
    )[:]
