"""Marks a stage's or a checkpoint's folder as finished, in a way that shows when it has been damaged since."""

import gc
import time
from collections.abc import Callable
from pathlib import Path

import pydantic

from sayable_training.pipeline import processes
from sayable_training.pipeline.stage import Job, Notes

CHECKPOINT = "checkpoint-"  # and the step's number, as transformers names them
_RECORD = "done.json"


class Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(ser_json_inf_nan="constants")

    seconds: float
    notes: Notes  # for the card
    sizes: dict[str, int] = {}  # of the folder's files, since a power cut or a broken copy leaves some short


def read_record(folder: Path) -> Record | None:
    """None unless the work was finished and all its files are still there."""
    try:
        record = Record.model_validate_json((folder / _RECORD).read_bytes())
    except (FileNotFoundError, pydantic.ValidationError):
        return None
    return record if record.sizes.items() <= _sizes(folder).items() else None


def write_record(folder: Path, seconds: float = 0, notes: Notes | None = None) -> None:
    record = Record(seconds=seconds, notes=notes or {}, sizes=_sizes(folder))
    (folder / _RECORD).write_text(record.model_dump_json(), encoding="utf-8")


def run_recorded(work: Callable[[Job], Notes], job: Job) -> Notes:
    """Do the work in the job's folder, and mark that as finished."""
    job.folder.mkdir(exist_ok=True)
    started = time.monotonic()
    notes = work(job)
    if processes.is_first():
        write_record(job.folder, time.monotonic() - started, notes)
    gc.collect()  # trainers hold their model in reference cycles
    return notes


def latest_checkpoint(stage_folder: Path) -> Path | None:
    whole = filter(read_record, stage_folder.glob(f"{CHECKPOINT}*/"))
    return max(whole, key=lambda folder: int(folder.name.removeprefix(CHECKPOINT)), default=None)


def _sizes(folder: Path) -> dict[str, int]:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    kept = (file for file in files if not any(part.startswith((CHECKPOINT, _RECORD, ".")) for part in file.parts))
    return {file.as_posix(): (folder / file).stat().st_size for file in kept}
