"""A run works in `OUT.partial`, and `OUT` appears in one rename, so it is whole or absent."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from sayable.errors import SayableError
from sayable_training.adapter_folder import CONFIG, LABELS, RECIPE, STAGES, WEIGHTS
from sayable_training.evaluation.files import HTML_NAME, JSON_NAME
from sayable_training.reward_model.saved import FILES

_OWNER = "made-by-sayable-train"  # shows that the folder is ours to delete
_LOCK = "lock"
_RESULT_FILES = {CONFIG, WEIGHTS, RECIPE, LABELS, STAGES, HTML_NAME, JSON_NAME, *FILES, "README.md", ".DS_Store"}


class Workspace:
    def __init__(self, out: Path, overwrite: bool) -> None:
        self.out, self._overwrite = out.expanduser().resolve(), overwrite
        if self.out.is_mount() or self.out == Path.cwd():
            raise SayableError(f"{self.out} can't be replaced by a rename. Name a new folder inside it as --out.")
        self._check_out()
        self.folder = self.out.with_name(f"{self.out.name}.partial")

    def _check_out(self) -> None:
        if not self.out.exists() or (self.out.is_dir() and not any(self.out.iterdir())):
            return
        if not (self.out / CONFIG).is_file():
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
        try:
            with lock:
                yield
        except SayableError:
            if {path.name for path in self.folder.iterdir()} <= {_OWNER, _LOCK}:  # no work to go on from
                self.remove()
            raise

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
