"""From texts to validated pairs."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from sayable.language import englishness
from sayable.scanner import own_words
from sayable.sentences import SentenceSplitter
from sayable_training.minimal.english.clause import main_clause
from sayable_training.minimal.english.reading import parse
from sayable_training.minimal.rule import Doubt, Rule, Sentence, Skip

FEWEST_WORDS, MOST_WORDS = 10, 40


class Pair(NamedTuple):
    chosen: str
    rejected: str


class Invalid(Skip):
    """The rule made another side, and the validators refused it."""


class Unfit(Skip):
    """No rule was tried, because of the sentence's length or form."""


Result = Pair | Skip


def split_sentences(text: str) -> list[str]:
    """The sentences of a reply as it would be spoken, so that markup reaches no pair."""
    splitter = SentenceSplitter()
    sentences = splitter.feed(own_words(text)) + splitter.flush()
    return [" ".join(line.split()) for sentence in sentences for line in sentence.splitlines() if line.strip()]


def first_pairs(replies: Sequence[str], rules: Sequence[Rule]) -> list[list[Result]]:
    """For each reply, each rule's pair from the first sentence that gives one, or the reason that came nearest."""
    sentences = [split_sentences(reply) or [""] for reply in replies]
    results = iter(make_pairs([sentence for each in sentences for sentence in each], rules))
    by_reply = [list(itertools.islice(results, len(each))) for each in sentences]
    return [[min(column, key=_distance) for column in zip(*rows, strict=True)] for rows in by_reply]


def _distance(result: Result) -> int:
    return {Pair: 0, Invalid: 1, Doubt: 2, Unfit: 4}.get(type(result), 3)


def make_pairs(texts: Sequence[str], rules: Sequence[Rule]) -> list[list[Result]]:
    """For each sentence, each rule's pair, or why there is none. A sentence is parsed once for all rules."""
    faults = [_form_fault(text) for text in texts]
    results: list[list[Result]] = [[Unfit(fault)] * len(rules) for fault in faults]
    usable = [row for row, fault in enumerate(faults) if not fault]
    made = []
    for row, sentence in zip(usable, parse([texts[row] for row in usable]), strict=True):
        for column, rule in enumerate(rules):
            try:
                made.append((row, column, sentence, _other_side(rule, sentence)))
            except Skip as skip:
                results[row][column] = skip.with_traceback(None)
    for (row, column, sentence, _), other in zip(made, parse([text for *_, text in made]), strict=True):
        results[row][column] = validated(rules[column], sentence, other)
    return results


def _other_side(rule: Rule, sentence: Sentence) -> str:
    if len(list(sentence.doc.sents)) > 1:
        raise Doubt("the parser reads it as several sentences")
    try:
        other = rule.transform(sentence)
    except IndexError:  # a rule looked at the word after the last, as where "etc." ends a sentence
        raise Doubt("it ends where its parse leads one to expect more") from None
    if fault := _length_fault(other):
        raise Skip(fault.replace("it has", "the other side would have"))
    return other


def validated(rule: Rule, one: Sentence, other: Sentence) -> Result:
    """The two sides in order, if they are a minimal pair of this rule."""
    for side in (one, other):
        if fault := _form_fault(side.text):
            return Invalid(fault)
        if len(list(side.doc.sents)) > 1:
            return Invalid("a side is not one sentence")
        if (clause := main_clause(side)) and not clause.agrees():
            return Invalid("a subject and its verb don't agree")
    sides = {rule.detect(side): side for side in (one, other)}
    if sides.keys() != {True, False}:
        return Invalid("the contrast is missing")
    if not rule.validate(sides[True], sides[False]):
        return Invalid("something else changed")
    return Pair(sides[True].text, sides[False].text)


def may_be_english(text: str) -> bool:
    """A few words may say nothing of their language, but ten words of English always show it."""
    return englishness(text) >= (len(text.split()) >= FEWEST_WORDS)


def _form_fault(text: str) -> str | None:
    if fault := _length_fault(text):
        return fault
    if not may_be_english(text):
        return "it is not English"
    if text.endswith("?"):
        return "it is a question"
    if not re.fullmatch(r"""[^\W_][^{}\[\]<>|*_#`\\]*[.!]["'”’)]?""", text) or text[:2].islower() or _is_cut(text):
        return "it is not a whole, plain sentence"
    return "it has a label or a colon" if re.search(r":\s|\s[-–—]\s", text) else None


def _is_cut(text: str) -> bool:
    """Whether it is a piece of a quotation or a bracket that holds several sentences."""
    return text.count('"') % 2 == 1 or text.count("“") != text.count("”") or text.count("(") != text.count(")")


def _length_fault(text: str) -> str | None:
    count = sum(any(map(str.isalnum, word)) for word in text.split())
    if count < FEWEST_WORDS:
        return f"it has fewer than {FEWEST_WORDS} words"
    return f"it has more than {MOST_WORDS} words" if count > MOST_WORDS else None
