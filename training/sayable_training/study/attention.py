"""Attention checks: pairs in which one reply says what to answer."""

from collections.abc import Iterable

from sayable_training.study.judgment import WEIGHTS, Check, Judgment, Pair, Reply

PASS_MARK = 0.8

_EXCHANGES = (
    ("What day comes after Monday?", "That would be Tuesday."),
    ("How many legs has a spider?", "A spider has eight legs."),
    ("What do bees make?", "Bees make honey and wax."),
    ("Where does the sun rise?", "It rises in the east."),
)

# Naming a margin as well as a reply leaves a guess one chance in six.
CHECKS = [
    (
        Pair(
            [{"role": "user", "content": question}],
            Reply(f"Attention check. Choose this reply, as {margin} better.", "check"),
            Reply(answer, "check"),
        ),
        Check("a", margin),
    )
    for question, answer in _EXCHANGES
    for margin in WEIGHTS
]


def results(judgments: Iterable[Judgment]) -> list[bool]:
    """Whether each check among the judgments was passed."""
    return [one.check == Check(one.choice, one.margin) for one in judgments if one.check]


def is_attentive(passes: list[bool]) -> bool:
    """One slip ends a short sitting's credit, but doesn't undo days of work."""
    return not passes or sum(passes) / len(passes) >= PASS_MARK
