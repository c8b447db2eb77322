"""What can be wrong with a reply, for the gate and the canaries alike. All of it is judged before repair."""

from enum import Flag, auto

import sayable

_LOOP_TAIL, _LOOP_RUN, _LOOP_SHORTEST = 400, 8, 60  # in characters, since not every script has words


class Fault(Flag):
    """Evidence on disk holds these values, so a new one goes last."""

    LIST = auto()
    UNSPEAKABLE = auto()
    EMPTY = auto()
    LOOPING = auto()
    CUT_OFF = auto()
    ERROR = auto()

    @property
    def label(self) -> str:
        return str(self.name).lower()


NO_FAULT = Fault(0)


def faults_of(text: str, score: sayable.Score, finish_reason: str | None) -> Fault:
    """A reply that was interrupted has no finish reason, and only the faults that it had shown by then."""
    found = {
        Fault.LIST: score.has_list,
        Fault.UNSPEAKABLE: bool(score.unspeakable),
        Fault.EMPTY: finish_reason is not None and not text.strip(),
        Fault.LOOPING: _loops(text),
        Fault.CUT_OFF: finish_reason == "length",
    }
    return Fault(sum(fault.value for fault, shown in found.items() if shown))


def _loops(text: str) -> bool:
    """Whether most of its end is the same few runs of characters."""
    tail = text[-_LOOP_TAIL:]
    runs = {tail[start : start + _LOOP_RUN] for start in range(len(tail))}
    return len(tail) >= _LOOP_SHORTEST and len(runs) < 0.4 * len(tail)
