"""A run works in `OUT.partial`, and `OUT` appears in one rename, so it is whole or absent."""

import gc
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import filelock

from sayable.errors import SayableError
from sayable_training.pipeline import processes
from sayable_training.pipeline.stage import Job, Notes

_OWNER = "made-by-sayable-train"  # shows that the folder is ours to delete
_LOCK = "lock"
_RECORD = "done.json"
_RESULT_FILES = {
    "adapter_config.json",
    "adapter_model.safetensors",
    "README.md",
    "recipe.yaml",
    "report.html",
    "report.json",
    "labels.txt",
    "stages",
    "reward_model.json",
    "head.safetensors",
    ".DS_Store",
}


@dataclass(frozen=True)
class Record:
    """What a finished stage leaves for the card."""

    seconds: float
    notes: Notes


class Workspace:
    def __init__(self, out: Path, overwrite: bool) -> None:
        self.out, self._overwrite = out.expanduser().resolve(), overwrite
        self._check_out()
        self.folder = self.out.with_name(f"{self.out.name}.partial")

    def _check_out(self) -> None:
        if not self.out.exists() or (self.out.is_dir() and not any(self.out.iterdir())):
            return
        if not (self.out / "adapter_config.json").is_file():
            raise SayableError(f"{self.out} exists and is not an adapter, so it is left alone. Choose another --out.")
        if not self._overwrite:
            raise SayableError(f"{self.out} already holds an adapter. Choose another --out, or add --overwrite.")
        if others := sorted({path.name for path in self.out.iterdir()} - _RESULT_FILES):
            raise SayableError(f"{self.out} also holds {others[0]}, which would be lost. Move it out first.")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)  # it holds the data, which may be callers' words
        if any(self.folder.iterdir()) and not (self.folder / _OWNER).exists():
            raise SayableError(f"{self.folder} is in the way. Move it, or choose another --out.")
        (self.folder / _OWNER).touch()
        try:
            lock = filelock.FileLock(self.folder / _LOCK).acquire(blocking=False)
        except filelock.Timeout as error:
            raise SayableError(f"another run is writing {self.out}. Wait for it, or choose another --out.") from error
        with lock:
            yield

    def fresh_result(self) -> Path:
        """An empty folder in which to put together what `publish` moves."""
        shutil.rmtree(self._result, ignore_errors=True)
        self._result.mkdir()
        return self._result

    def publish(self) -> None:
        self._check_out()
        replaced = self.folder / "replaced"
        shutil.rmtree(replaced, ignore_errors=True)
        if self.out.exists():
            self.out.rename(replaced)
        self._result.rename(self.out)

    def remove(self) -> None:
        shutil.rmtree(self.folder)

    @property
    def _result(self) -> Path:
        return self.folder / "result"


def read_record(stage_folder: Path) -> Record | None:
    path = stage_folder / _RECORD
    return Record(**json.loads(path.read_bytes())) if path.exists() else None


def run_recorded(work: Callable[[Job], Notes], job: Job) -> Notes:
    """Do the work in the job's folder, and mark that as finished."""
    job.folder.mkdir(exist_ok=True)
    started = time.monotonic()
    notes = work(job)
    if processes.is_first():
        _write_record(job.folder, Record(time.monotonic() - started, notes))
    gc.collect()  # trainers hold their model in reference cycles
    return notes


def _write_record(stage_folder: Path, record: Record) -> None:
    unfinished = stage_folder / f"{_RECORD}.tmp"
    unfinished.write_text(json.dumps(asdict(record)))
    unfinished.replace(stage_folder / _RECORD)
