"""The judgments file: JSON Lines that only grow. Each line stands alone, so files can be joined or filtered."""

import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import msgspec

from sayable.errors import SayableError
from sayable_training.data.fields import Row
from sayable_training.data.files import read_file
from sayable_training.data.json_rows import json_rows
from sayable_training.progress import say
from sayable_training.study.judgment import FORMAT, Judgment, rater_key

_OPENING = '{"format": '


def read_judgments(path: Path) -> list[Judgment]:
    """Every judgment, once. It is safe while a study runs."""
    return _parse(read_file(path), path)


class Journal:
    def __init__(self, path: Path, saved: list[Judgment]) -> None:
        self.path, self.saved = path, saved
        self._writing = threading.Lock()

    def append(self, judgment: Judgment) -> None:
        """When this returns, the judgment is on disk. When it raises, the file is as it was."""
        line = json.dumps(msgspec.to_builtins(judgment)).encode() + b"\n"
        # Opened each time: an editor may have replaced the file, and lines written to the old one would be lost.
        with self._writing, open(self.path, "a+b", buffering=0, opener=_private) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                line = b"\n" + line
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """The file with what it already holds, for this process alone to add to."""
    path.parent.mkdir(parents=True, exist_ok=True)
    real = path.resolve()
    try:
        lock = filelock.FileLock(real.with_name(f".{real.name}.lock")).acquire(blocking=False)
    except filelock.Timeout:
        raise SayableError(f"another study is writing to {path}. Stop it, or choose another --out.") from None
    with lock:
        with open(path, "a+b", opener=_private) as file:
            file.seek(0)
            data = file.read()
            if not json.detect_encoding(data).startswith("utf-8"):
                raise SayableError(f"{path} is not UTF-8 text, so nothing can be added to it. Save it as UTF-8.")
            saved = read_judgments(path)  # first, so that a file of another kind is never cut
            last = data[max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 :]
            last = last[max(last.rfind(_OPENING.encode()), 0) :]
            if _is_cut_short(last.decode(errors="replace")):
                file.truncate(len(data) - len(last))
        _sync_folder(real.parent)
        yield Journal(path, saved)


def _without_torn_lines(text: str, path: Path) -> str:
    """A kill can cut a file's last line short. After `cat`, the next file's first line follows that with no break."""
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        *pieces, last = re.split(f"(?={re.escape(_OPENING)})", line) if _OPENING in line[1:] else [line]
        if number == len(lines):
            pieces, last = [*pieces, last], ""
        whole = [piece for piece in pieces if not _is_cut_short(piece)]
        if len(whole) < len(pieces):
            # No rater was told that it had been saved.
            say(f"{path}, line {number}: a judgment was cut short while it was written, and is left out.")
            lines[number - 1] = "".join([*whole, last])
    return "\n".join(lines)


def _is_cut_short(piece: str) -> bool:
    """Not so for a whole line with a slip of editing in it, which is reported and never dropped."""
    line = piece.rstrip("\0")  # a power cut can leave zeros in place of the bytes
    try:
        json.JSONDecoder().raw_decode(line)
    except json.JSONDecodeError as error:
        runs_out = error.pos == len(line) or error.msg.startswith("Unterminated") or not line.rstrip().endswith("}")
        return bool(piece) and runs_out and _OPENING.startswith(line[: len(_OPENING)])
    except (ValueError, RecursionError):
        return False
    return False


def _parse(text: str, path: Path) -> list[Judgment]:
    unique: dict[tuple[str, ...], Judgment] = {}
    raters: dict[str, str] = {}  # each as it was first spelled, which may differ between files that were joined
    repeats = 0
    for judgment in map(_judgment, json_rows(_without_torn_lines(text, path), str(path))):
        judgment = msgspec.structs.replace(judgment, rater=raters.setdefault(rater_key(judgment.rater), judgment.rater))
        # Only an attention check is ever given to a rater twice.
        key = (judgment.rater, judgment.mode, judgment.pair.id, judgment.trial if judgment.check else "")
        repeats += unique.setdefault(key, judgment) != judgment
    if repeats:
        say(
            f"{path}: {repeats} left out, as a rater's second judgment of a pair. "
            "If two people used one name, rename one."
        )
    return list(unique.values())


def _judgment(row: Row) -> Judgment:
    # A table library writes null for each field that a line leaves out.
    fields = (
        {name: value for name, value in row.value.items() if value is not None} if isinstance(row.value, dict) else {}
    )
    version = fields.get("format")
    if not isinstance(version, int | float):
        raise SayableError(f"{row.place}: not a judgment. Judgments are what `sayable study serve` writes to --out.")
    if version > FORMAT:
        raise SayableError(f"{row.place}: a later Sayable wrote this, in format {version}. Upgrade to read it.")
    # Missed for its spelling, a model's label would pass for a person's.
    fields.setdefault("labelled_by", fields.get("labeled_by"))
    try:
        return msgspec.convert(fields, Judgment, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise SayableError(f"{row.place}: {error}. Correct the line, or remove it.") from None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _sync_folder(folder: Path) -> None:
    """A new file survives a power cut only once its folder is on disk too."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
