"""Which pair a rater gets next, and whether by ear or by eye. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sayable_training.data.example import digest
from sayable_training.study import attention
from sayable_training.study.judgment import Check, Judgment, Mode, Pair

_OVERLAP = 2  # agreement can be measured only on pairs that two raters share


@dataclass(frozen=True)
class Design:
    modes: tuple[Mode, ...] = ("listen",)
    ratings: bool = False
    raters_per_pair: int | None = None  # in each mode
    pairs_per_rater: int | None = None
    check_every: int = 10


class Task(NamedTuple):
    pair: Pair
    mode: Mode
    check: Check | None = None


class Plan(NamedTuple):
    """`done` and `total` count attention checks too, or the counter would give them away."""

    tasks: list[Task]  # the next, and the one likely to follow it
    done: int
    total: int


class Schedule:
    def __init__(self, pairs: Sequence[Pair], design: Design, saved: Iterable[Judgment] = ()) -> None:
        self._design = design
        self._pairs = sorted(pairs, key=lambda pair: pair.id)  # ids are hashes, so this shuffles
        self._ids = {pair.id for pair in pairs}
        self._skipped: set[str] = set()
        self._raters: dict[str, dict[str, Mode]] = defaultdict(dict)  # of each pair
        self._done: dict[str, dict[str, Mode]] = defaultdict(dict)  # by each rater
        self._passes: dict[str, list[bool]] = defaultdict(list)
        self._checks: Counter[str] = Counter()
        for judgment in saved:
            self.add(judgment)

    def add(self, judgment: Judgment) -> None:
        self._passes[judgment.rater] += attention.results([judgment])
        if judgment.mode not in self._design.modes:
            return
        if judgment.check:
            self._checks[judgment.rater] += 1
        elif judgment.pair.id in self._ids:
            self._raters[judgment.pair.id][judgment.rater] = judgment.mode
            self._done[judgment.rater][judgment.pair.id] = judgment.mode

    def skip(self, pair: Pair) -> None:
        self._skipped.add(pair.id)

    def plan(self, rater: str, held: Mapping[str, Task]) -> Plan:
        """`held` has what other raters are working on now, which counts as judged."""
        design, done = self._design, self._done[rater]
        judged = self._modes_judged(held)
        full = (design.raters_per_pair or _OVERLAP) * len(design.modes)
        left = [pair for pair in self._pairs if pair.id not in done and pair.id not in self._skipped]
        if design.raters_per_pair:
            left = [pair for pair in left if len(judged.get(pair.id, ())) < full]

        def priority(pair: Pair) -> int:
            # Pairs that others began, then new ones, then the least judged: a study is of use wherever it stops.
            count = len(judged.get(pair.id, ()))
            return -count if count < full else count

        left.sort(key=priority)
        if design.pairs_per_rater:
            del left[max(design.pairs_per_rater - len(done), 0) :]

        own = Counter(done.values())
        tasks = []
        for pair in left[:2]:
            mode = min(design.modes, key=lambda mode: (judged.get(pair.id, []).count(mode), own[mode]))
            own[mode] += 1
            tasks.append(Task(pair, mode))

        places, checks = self._check_places(rater, len(done) + len(left)), self._checks[rater]
        if checks < sum(place < len(done) for place in places):
            tasks = [*self._check(rater, checks), *tasks][:2]
        return Plan(tasks, len(done) + checks, len(done) + len(left) + max(len(places), checks))

    def _modes_judged(self, held: Mapping[str, Task]) -> dict[str, list[Mode]]:
        """For each pair, the mode of every judgment that a report would count."""
        failed = {rater for rater, passes in self._passes.items() if not attention.is_attentive(passes)}
        judged = {
            pair: [mode for rater, mode in raters.items() if rater not in failed]
            for pair, raters in self._raters.items()
        }
        for rater, task in held.items():
            if rater not in failed:
                judged.setdefault(task.pair.id, []).append(task.mode)
        return judged

    def _check_places(self, rater: str, pairs: int) -> list[int]:
        """The pair that a check follows, in each run of `check_every` pairs. It differs from rater to rater."""
        every = self._design.check_every
        starts = range(0, pairs, every) if every else ()
        return [start + _draw(min(every, pairs - start), rater, start) for start in starts]

    def _check(self, rater: str, number: int) -> list[Task]:
        usable = [(pair, check) for pair, check in attention.CHECKS if pair.id not in self._skipped]
        if not usable:
            return []
        pair, check = usable[_draw(len(usable), rater, "check", number)]
        return [Task(pair, self._design.modes[number % len(self._design.modes)], check)]


def _draw(choices: int, *seed: object) -> int:
    """Random to a rater, but the same after a restart."""
    return int(digest(*seed), 16) % choices
