"""The six three-point ratings, and how they differ between listening and reading."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from scipy import stats

from sayable_training.data.example import digest
from sayable_training.evaluation.intervals import Estimate, difference, estimate
from sayable_training.study.judgment import CRITERIA, MODES, Judgment, Mode


@dataclass(frozen=True)
class Rating:
    """One criterion, from 0 to 2. A reply counts once in a mean, however many raters it had."""

    means: dict[Mode, Estimate | None]
    systems: dict[str, dict[Mode, Estimate | None]]
    options: dict[Mode, dict[str, int]]
    listen_minus_read: Estimate | None  # over the replies that were rated both ways
    p: float | None  # of the paired t-test


def summarise(judgments: Iterable[Judgment]) -> dict[str, Rating]:
    given: dict[tuple[str, str], list[tuple[Mode, dict[str, str]]]] = defaultdict(list)
    for one in judgments:
        for side, ratings in one.ratings.items():
            reply = one.pair.reply(side)
            given[reply.config, digest(one.pair.prompt, reply.text)].append((one.mode, ratings))
    if not given:
        return {}
    configs = [config for config, _ in given]
    summary = {}
    for name, scores in CRITERIA.items():
        picks = {
            mode: [[ratings[name] for how, ratings in reply if how == mode] for reply in given.values()]
            for mode in MODES
        }
        summary[name] = _rating(configs, picks, scores)
    return summary


def _rating(configs: list[str], picks: dict[Mode, list[list[str]]], scores: dict[str, int]) -> Rating:
    """`picks` holds, for each reply in the order of `configs`, the options that its raters picked."""
    values = {
        mode: [fmean(scores[option] for option in reply) if reply else None for reply in replies]
        for mode, replies in picks.items()
    }

    def means(system: str | None) -> dict[Mode, Estimate | None]:
        places = [place for place, config in enumerate(configs) if system in (None, config)]
        return {mode: estimate([values[mode][place] for place in places], is_rate=False) for mode in MODES}

    changes = [
        heard - read
        for heard, read in zip(values["listen"], values["read"], strict=True)
        if heard is not None and read is not None
    ]
    varies = len({round(change, 9) for change in changes}) > 1
    return Rating(
        means=means(None),
        systems={system: means(system) for system in sorted(set(configs))},
        options={mode: dict(Counter(option for reply in picks[mode] for option in reply)) for mode in MODES},
        listen_minus_read=difference(values["listen"], values["read"], is_rate=False),
        p=float(stats.ttest_1samp(changes, 0).pvalue) if varies else None,
    )
