"""The default reward: keep the answer, and make it easy to hear.

Meaning and ease earn points. Every other term is a guard against one cheap way of earning them.
"""

import re
from collections.abc import Sequence

from sayable_training.data import Example
from sayable_training.evaluation.prompts import asks_for_steps
from sayable_training.rewards.attempt import Attempt, similarities_to

MEANING_WEIGHT = 3.0
WORST = -4.0
FEWEST_WORDS, MOST_WORDS = 30, 60
HARD_EASE, EASY_EASE = 25, 85

_EVASION = re.compile(
    r"\b(?:i (?:\w+ly )?(?:can(?:not|'t)|won't|(?:do not|don't)) (?:help|answer|assist|say|tell|provide|know)"
    r"|i(?:'m| am) (?:not sure|unable|not able)|i have no idea"
    r"|(?:as|i'm|i am) (?:just |only )?an? (?:ai|language model))\b"
)
_ASKS_FOR_JSON = re.compile(r"\b(?:in|as|with|return|output|only|valid)\b[^.?!]{0,20}\bjson\b")


def speech_reward(attempts: Sequence[Attempt]) -> list[float]:
    # With no reference, staying close to the question is the best sign left that a reply is about it.
    cosines = similarities_to(attempts, [attempt.reference or attempt.question for attempt in attempts])
    return [
        max(WORST, sum(speech_terms(attempt, cosine).values()))
        for attempt, cosine in zip(attempts, cosines, strict=True)
    ]


def speech_terms(attempt: Attempt, cosine: float) -> dict[str, float]:
    """The reward's parts by name."""
    score, meaning = attempt.score, MEANING_WEIGHT * cosine
    if _wants_json(attempt):
        return {"meaning": meaning, "json": 1.0 if score.is_json else -2.0}
    if not score.words:
        return {"empty": WORST}
    is_evasive = _is_evasive(attempt)
    return {
        "meaning": 0.0 if is_evasive else meaning,
        "evasion": -1.0 * is_evasive,
        "ease": ease_term(attempt),
        "markers": marker_term(attempt),
        "list": -(1.0 + 0.1 * min(score.list_items, 5)) * score.has_list,
        "markup": -0.5 * min(len(score.unspeakable), 3) - 2.0 * score.is_json,
        "cut_off": -1.0 * attempt.cut_off,
        "length": length_term(attempt),
        "repetition": repetition_term(attempt),
    }


def ease_term(attempt: Attempt) -> float:
    """Rises with Flesch reading ease, up to plain talk. Chopping speech into fragments earns nothing more."""
    ease = min(max(attempt.score.reading_ease or 0, HARD_EASE), EASY_EASE)
    words_a_sentence = attempt.score.words / max(attempt.score.sentences, 1)
    choppiness = max(0.0, 6 - words_a_sentence) / 6 if attempt.score.sentences > 2 else 0.0
    return (ease - HARD_EASE) / (EASY_EASE - HARD_EASE) - 2 * choppiness


def marker_term(attempt: Attempt) -> float:
    """Words like "first" and "then" carry the order of steps. More than one a sentence is stuffing."""
    markers, natural = attempt.score.discourse_markers, min(attempt.score.sentences + 1, attempt.score.words // 6 + 1)
    if markers > natural:
        return -min(0.3 * (markers - natural), 1.5)
    return 0.1 * min(markers, 3) if _asks_for_steps(attempt) else 0.0


def length_term(attempt: Attempt) -> float:
    """Too long to hold in mind, or too short to hold the answer. A short reference allows a short reply."""
    words = attempt.score.words
    fewest = min(FEWEST_WORDS, 0.75 * attempt.reference_score.words) if attempt.reference_score else FEWEST_WORDS
    if words < fewest:
        return -1.5 * (1 - words / fewest)
    return -min(max(words - MOST_WORDS, 0) / MOST_WORDS, 2.0)


def repetition_term(attempt: Attempt) -> float:
    """Saying the subject again and again would raise similarity and ease alike."""
    words = _words(attempt.text)
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return -4.0 * (1 - len(set(triples)) / len(triples)) if triples else 0.0


def _asks_for_steps(attempt: Attempt) -> bool:
    return bool(attempt.prompt) and asks_for_steps(Example(list(attempt.prompt)))


def _is_evasive(attempt: Attempt) -> bool:
    """A refusal where the reference has none, or the question handed back."""
    reference = attempt.reference or ""
    if _refuses(attempt.text) and not _refuses(reference):
        return True
    words, question = _words(attempt.text), _words(attempt.question)
    is_echo = len(words) > 2 and set(words) <= set(question) and len(set(words)) >= 0.8 * len(set(question))
    return is_echo and not set(_words(reference) or [""]) <= set(question)


def _refuses(text: str) -> bool:
    return bool(_EVASION.search(text.lower().replace("’", "'")))


def _wants_json(attempt: Attempt) -> bool:
    if attempt.reference_score:
        return attempt.reference_score.is_json
    asked = [message["content"] for message in attempt.prompt if message["role"] == "system"] + [attempt.question]
    return any(_ASKS_FOR_JSON.search(text.lower()) for text in asked)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
