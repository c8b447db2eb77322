"""CPU time and memory to read training data and studies, small and large: `python -m loadtest.data_speed`."""

import csv
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sayable_training.data import load_examples, split, write_rows
from sayable_training.study.journal import read_judgments
from sayable_training.study.pairs import load_pairs
from sayable_training.tables import markdown

SIZES = (10_000, 100_000)
_WORDS = ("the", "card", "bill", "pay", "order", "parcel", "account", "please", "help", "when", "refund", "today")


def _text(words: int) -> str:
    return " ".join(random.choices(_WORDS, k=words))


def _questions(rows: int, path: Path) -> None:
    write_rows(({"question": _text(12), "answer": _text(50)} for _ in range(rows)), path)


def _calls(turns: int, rows: int, path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["call_id", "turn", "speaker", "text"])
        writer.writerows([row // turns, row % turns, ("user", "agent")[row % 2], _text(20)] for row in range(rows))


def _pair() -> dict[str, object]:
    sides = {side: {"text": _text(40), "config": side} for side in "ab"}
    return {"prompt": [{"role": "user", "content": _text(12)}], **sides}


def _pairs(rows: int, path: Path) -> None:
    write_rows((_pair() for _ in range(rows)), path)


def _judgments(rows: int, path: Path) -> None:
    answer = {"format": 1, "rater": "rule", "mode": "listen", "first": "a", "choice": "a", "margin": "slightly"}
    write_rows(({**answer, "pair": _pair()} for _ in range(rows)), path)


def _load_and_split(path: Path) -> object:
    return split(load_examples(path))


FILES: dict[str, tuple[Callable[[int, Path], None], Callable[[Path], object]]] = {
    "questions.jsonl": (_questions, _load_and_split),
    "calls-of-20-turns.csv": (partial(_calls, 20), _load_and_split),
    "calls-of-2000-turns.csv": (partial(_calls, 2000), _load_and_split),
    "study-pairs.jsonl": (_pairs, load_pairs),
    "judgments.jsonl": (_judgments, read_judgments),
}


def _measure(name: str, rows: int) -> list[object]:
    write, read = FILES[name]
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        write(rows, path)
        started = time.process_time()
        read(path)
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return [name, rows, f"{path.stat().st_size / 1e6:.0f}", f"{seconds:.2f}", peak // 1024]


if __name__ == "__main__":
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:  # a process for each, so that each has its own peak
        results = pool.starmap(_measure, [(name, rows) for name in FILES for rows in SIZES], chunksize=1)
    print(markdown(["File", "Rows", "MB", "CPU seconds", "Peak MB"], results))
