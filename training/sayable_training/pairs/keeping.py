"""The rules that decide whether a teacher's reply is kept. Each returns the first fault, or None."""

import re
from collections import Counter

import sayable
from sayable_training.data import Example
from sayable_training.pairs.numbers import missing_numbers
from sayable_training.responders import Answer

MIN_SIMILARITY = 0.75
MIN_SHARE_OF_OWN_WORDS = 0.25
MIN_SHARE_OF_WORDS = 0.6
MAX_GROWTH = 1.5
MIN_SIMILARITY_TO_REFERENCE = 0.35
MAX_ANSWER_WORDS = 100

_ABOUT_THE_TASK = re.compile(
    r"\b(rewritten|rewrite of|spoken version|read aloud|one paragraph|as an ai|language model)\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(not|no|never|cannot|without|avoid\w*|nor|unable|\w+n['’]t)\b", re.IGNORECASE)
_PROHIBITION = re.compile(r"\b(never|do not|don['’]t|must not|cannot|can['’]t)\b(?! (hesitate|worry|forget))", re.I)


def rewrite_fault(example: Example, rewrite: Answer) -> str | None:
    original = example.completion or ""
    if fault := _speech_fault(rewrite, original):
        return fault
    before = sayable.score(original)
    # Repair takes out the list's own numbering, which a rewrite is meant to lose.
    spoken = sayable.speak(original)
    if missing_numbers(spoken, rewrite.text, free=[before.list_items]):
        return "lost a number"
    if missing_numbers(rewrite.text, spoken, free=[before.list_items]):
        return "added a number"
    if _PROHIBITION.search(spoken) and not _NEGATION.search(rewrite.text):
        return "lost a warning"
    if _loses_a_point(original, rewrite.text):
        return "lost a point"
    if sayable.score(rewrite.text).words > MAX_GROWTH * before.words + 15:
        return "much longer"
    return "changed the meaning" if _similarity(rewrite.text, original) < MIN_SIMILARITY else None


def answer_fault(example: Example, answer: Answer) -> str | None:
    reference = example.reference
    if fault := _speech_fault(answer, f"{example.question} {reference or ''}"):
        return fault
    if sayable.score(answer.text).words > MAX_ANSWER_WORDS:
        return "too long"
    # A reference of a word or two is far from any whole sentence, even one that holds it.
    if reference and reference.casefold().strip(" .") not in answer.text.casefold():
        return "far from the reference" if _similarity(answer.text, reference) < MIN_SIMILARITY_TO_REFERENCE else None
    return None


def _speech_fault(answer: Answer, source: str) -> str | None:
    score = sayable.score(answer.text)
    faults = {
        "empty": not score.words,
        "has a list": score.has_list,
        "cut off": answer.cut_off,
        "has markup": score.unspeakable or score.is_json,
        "talks about its task": _ABOUT_THE_TASK.search(answer.text) and not _ABOUT_THE_TASK.search(source),
    }
    return next((fault for fault, applies in faults.items() if applies), None)


def _loses_a_point(original: str, rewrite: str) -> bool:
    """Whether a list item left almost no trace. An embedding hardly notices one missing step.

    It is kept if most of its words are, or some of those that no other line has.
    """
    lines, kept = original.splitlines(), _stems(rewrite)
    lines_with = Counter(stem for line in lines for stem in _stems(line))
    items = sayable.score(original).list_items
    for place, line in enumerate(lines):
        stems = _stems(line)
        own = {stem for stem in stems if lines_with[stem] == 1}
        if len(own & kept) < MIN_SHARE_OF_OWN_WORDS * len(own) and len(stems & kept) < MIN_SHARE_OF_WORDS * len(stems):
            without = "\n".join(lines[:place] + lines[place + 1 :])
            if sayable.score(without).list_items < items:  # so the line is an item, and not a pleasantry
                return True
    return False


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"[^\W\d_]{4,}", text.casefold())}


def _similarity(text: str, other: str) -> float:
    from sayable_training.similarity import similarities  # torch has to wait until the data has been checked

    return similarities([text], [other])[0]
