"""The reward of Bodea's "TTS-Optimized Language Generation via Reinforcement Learning from Synthetic Preference
Signals", with its equations' numbers. Lists and markers are counted by the core's scanner.
"""

from collections.abc import Sequence

from sayable_training.rewards.attempt import Attempt, similarities_to


def paper_reward(attempts: Sequence[Attempt]) -> list[float]:
    cosines = similarities_to(attempts, [attempt.reference for attempt in attempts])
    return [
        list_term(attempt) + similarity_term(cosine) + discourse_term(attempt) + length_term(attempt)
        for attempt, cosine in zip(attempts, cosines, strict=True)
    ]


def list_term(attempt: Attempt) -> float:
    """Equation 1."""
    return -0.4 * min(attempt.score.list_items, 5) if attempt.score.has_list else 0.5


def similarity_term(cosine: float) -> float:
    """Equation 2."""
    return 0.8 * cosine


def discourse_term(attempt: Attempt) -> float:
    """Equation 3."""
    return 0.1 * min(attempt.score.discourse_markers, 3)


def length_term(attempt: Attempt) -> float:
    """Equation 4. The paper names no unit of length, so this counts words."""
    if not attempt.reference_score or not attempt.reference_score.words:
        return 0.0
    ratio = attempt.score.words / attempt.reference_score.words
    return -0.4 if ratio < 0.5 else -0.2 if ratio > 2.0 else 0.0
