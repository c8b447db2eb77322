"""A running study: the trial that each rater has open, and the rules for accepting its answer.

A browser knows a trial only by a random ticket, and its replies only as 1 and 2.
"""

import asyncio
import secrets
import time
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

import sayable
from sayable_training.progress import say
from sayable_training.study.audio import Audio
from sayable_training.study.journal import Journal
from sayable_training.study.judgment import FORMAT, SIDES, Judgment, Margin, Pair, Ratings, Side, rater_key
from sayable_training.study.schedule import Design, Schedule, Task
from sayable_training.study.voices import SpeechError
from sayable_training.study.wav import Wav

HOLD_SECONDS = 20 * 60  # after this, a pair that a rater left open may go to another
_CLOCK_SLACK = 0.95  # a browser's sound card and our clock don't quite agree
_LONGEST_NAME = 64
_SPEAKERS = {"user": "Caller", "assistant": "Assistant"}


class Refusal(Exception):
    """What to tell the rater, with an HTTP status. It never holds a reply or a system's name."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Answer(Struct):
    choice: Literal[1, 2]
    margin: Margin
    reason: Annotated[str, Meta(max_length=2000)]
    false_information: frozenset[Literal[1, 2]] = frozenset()
    ratings: tuple[Ratings, Ratings] | None = None


@dataclass
class Trial:
    rater: str
    task: Task
    done: int
    total: int
    order: tuple[Side, Side] = field(default_factory=lambda: secrets.choice([SIDES, ("b", "a")]))
    ticket: str = field(default_factory=lambda: secrets.token_hex(16))
    opened: float = field(default_factory=time.monotonic)
    seconds: list[float] = field(default_factory=list)  # of each clip
    fetched: dict[int, float] = field(default_factory=dict)  # when each clip was first sent

    @property
    def replies(self) -> list[str]:
        return [self.task.pair.reply(side).presented for side in self.order]

    @property
    def script(self) -> list[str]:
        """The text of each clip."""
        return [_spoken_prompt(self.task.pair), *self.replies]

    def could_have_been_heard(self) -> bool:
        if len(self.fetched) < len(self.seconds):
            return False
        return time.monotonic() - min(self.fetched.values()) >= sum(self.seconds) * _CLOCK_SLACK


class Study:
    def __init__(self, pairs: list[Pair], design: Design, journal: Journal, audio: Audio | None) -> None:
        self.design, self._journal, self._audio = design, journal, audio
        self._schedule = Schedule(pairs, design, journal.saved)
        self._names = {rater_key(judgment.rater): judgment.rater for judgment in journal.saved}
        self._answered = {judgment.trial for judgment in journal.saved}
        self._open: dict[str, Trial] = {}
        # A rater's requests take turns, so a second tab or a double click can't open or save a trial twice.
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._preparing: set[asyncio.Future[list[Wav | BaseException]]] = set()

    def find_rater(self, name: str) -> tuple[str, bool]:
        """The name as it was first spelled, and whether it has been used before."""
        name = " ".join(unicodedata.normalize("NFKC", name).split())
        if not 0 < len(name) <= _LONGEST_NAME or any(unicodedata.category(letter) == "Cc" for letter in name):
            raise Refusal(400, f"Give a name of 1 to {_LONGEST_NAME} characters.")
        return self._names.get(rater_key(name), name), rater_key(name) in self._names

    async def next_trial(self, name: str) -> dict[str, object]:
        """What the page needs to show the rater's open trial, or a new one."""
        rater, _ = self.find_rater(name)
        self._names[rater_key(rater)] = rater
        skipped = 0
        async with self._turns[rater]:
            while rater not in self._open:
                plan = self._schedule.plan(rater, self._held())
                if not plan.tasks:
                    return {"ticket": None, "done": plan.done, "total": plan.done, "skipped": skipped}
                skipped += not await self._open_trial(Trial(rater, plan.tasks[0], plan.done, plan.total))
                self._prepare(plan.tasks[1:])
            return {**_view(self._open[rater]), "skipped": skipped}

    async def clip(self, ticket: str, number: int) -> bytes:
        trial = self._trial(ticket)
        if self._audio is None or number >= len(trial.seconds):
            raise Refusal(404, "There is no such clip.")
        try:
            wav = await self._audio.clip(trial.script[number])
        except (SpeechError, OSError) as error:
            raise _outage(error) from error
        trial.fetched.setdefault(number, time.monotonic())
        return wav.as_bytes()

    async def submit(self, ticket: str, answer: Answer) -> None:
        """Returns once the judgment is on disk. Of several answers to one trial, the first counts."""
        if ticket in self._answered:
            return
        trial = self._trial(ticket)
        async with self._turns[trial.rater]:
            if ticket in self._answered:
                return
            judgment = self._judgment(trial, answer)
            try:
                await asyncio.to_thread(self._journal.append, judgment)
            except OSError as error:
                say(f"Can't write to {self._journal.path}: {error}.")
                raise Refusal(503, "Your answer couldn't be saved. Tell the study's owner, then try again.") from error
            self._answered.add(ticket)
            self._schedule.add(judgment)
            del self._open[trial.rater]
        say(f"{trial.rater}: {trial.done + 1} of {trial.total}")

    def _trial(self, ticket: str) -> Trial:
        for trial in self._open.values():
            if trial.ticket == ticket:
                return trial
        raise Refusal(410, "The study was restarted, so that pair wasn't saved. Your earlier answers are safe.")

    def _held(self) -> dict[str, Task]:
        now = time.monotonic()
        return {rater: trial.task for rater, trial in self._open.items() if now - trial.opened < HOLD_SECONDS}

    async def _open_trial(self, trial: Trial) -> bool:
        """False if its pair had to be skipped."""
        self._open[trial.rater] = trial  # held while its audio is made
        if self._audio is None or trial.task.mode != "listen":
            return True
        try:
            trial.seconds = [wav.seconds for wav in await asyncio.gather(*map(self._audio.clip, trial.script))]
        except SpeechError as error:
            await self._skip(trial.task.pair, error, self._audio)
        except OSError as error:
            raise _outage(error) from error
        finally:
            if not trial.seconds:
                del self._open[trial.rater]
        trial.opened = time.monotonic()
        return bool(trial.seconds)

    async def _skip(self, pair: Pair, cause: SpeechError, audio: Audio) -> None:
        try:
            await audio.probe()
        except SpeechError as error:
            raise _outage(error) from error  # skipping would use up every pair
        self._schedule.skip(pair)
        say(f"Skipped pair {pair.id} ({pair.a.config} and {pair.b.config}) until the next start: {cause}.")

    def _prepare(self, tasks: list[Task]) -> None:
        """Make the next clips while the rater listens to these. A failure is dealt with when its turn comes."""
        for pair, mode, _ in tasks:
            if self._audio and mode == "listen":
                texts = (_spoken_prompt(pair), pair.a.presented, pair.b.presented)
                work = asyncio.gather(*map(self._audio.clip, texts), return_exceptions=True)
                self._preparing.add(work)
                work.add_done_callback(self._preparing.discard)

    def _judgment(self, trial: Trial, answer: Answer) -> Judgment:
        pair, mode, check = trial.task
        if mode == "listen" and not (trial.seconds and trial.could_have_been_heard()):
            raise Refusal(409, "Listen to the question and both replies to the end first.")
        if not answer.reason.strip():
            raise Refusal(400, "Say briefly why you chose that reply.")
        if (answer.ratings is not None) != self.design.ratings:
            raise Refusal(400, "Rate both replies." if self.design.ratings else "This study takes no ratings.")
        try:
            return Judgment(
                format=FORMAT,
                rater=trial.rater,
                mode=mode,
                pair=pair,
                first=trial.order[0],
                choice=trial.order[answer.choice - 1],
                margin=answer.margin,
                false_information=tuple(sorted(trial.order[number - 1] for number in answer.false_information)),
                reason=answer.reason.strip(),
                ratings=dict(zip(trial.order, answer.ratings or (), strict=False)),
                check=check,
                trial=trial.ticket,
                time=datetime.now(UTC).isoformat(timespec="seconds"),
                seconds=round(time.monotonic() - trial.opened, 1),
                voice=self._audio.voice.name if self._audio and mode == "listen" else None,
            )
        except ValueError as error:
            raise Refusal(400, f"That answer is incomplete: {error}.") from None


def _view(trial: Trial) -> dict[str, object]:
    view: dict[str, object] = {
        "ticket": trial.ticket,
        "mode": trial.task.mode,
        "done": trial.done,
        "total": trial.total,
    }
    if trial.task.mode == "read":
        view["texts"] = ["\n\n".join(_turns(trial.task.pair)), *trial.replies]
    return view


def _turns(pair: Pair) -> list[str]:
    """The conversation so far. A caller never hears the system prompt, so neither does the rater."""
    turns = [message for message in pair.prompt if message["role"] != "system"]
    return [f"{_SPEAKERS[turn['role']]}: {turn['content']}" if len(turns) > 1 else turn["content"] for turn in turns]


def _spoken_prompt(pair: Pair) -> str:
    return "\n".join(map(sayable.speak, _turns(pair)))  # the prompt isn't on trial, so its markup isn't read out


def _outage(error: Exception) -> Refusal:
    say(f"Can't make audio: {error}.")
    return Refusal(503, "The audio can't be made just now. Try again in a moment, or tell the study's owner.")
