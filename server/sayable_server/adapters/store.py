"""The adapters of one base model, on disk.

    index.json          the names, their versions, and which one is live
    versions/DIGEST/    one PEFT folder, named by its content and never changed
    blank/              the adapter of blank.py
    incoming/RANDOM/    a push that is being checked
    canaries/NAME@.../  the evidence on a canary, with a file for each gateway
    lock                held by whoever changes the index or the versions

Files are in place before the index names them, and the index is replaced in one step. So a reader needs no lock,
several gateways can share the folder, and a process killed at any moment leaves at worst files for the next sweep.
"""

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import AsyncFileLock

from sayable_server.adapters import blank
from sayable_server.adapters.blank import BLANK
from sayable_server.adapters.files import CONFIG, WEIGHTS
from sayable_server.adapters.index import FORMAT, Canary, Header, Index
from sayable_server.errors import ApiError

LEASE_SECONDS = 10
LOCK_WAIT_SECONDS = 60


def digest_of(folder: Path) -> str:
    with (folder / WEIGHTS).open("rb") as weights:
        return hashlib.file_digest(weights, lambda: hashlib.sha256((folder / CONFIG).read_bytes())).hexdigest()[:32]


class Store:
    def __init__(self, root: Path, root_for_engine: Path) -> None:
        self.root = root
        self._root_for_engine = root_for_engine
        self._index = root / "index.json"
        self._versions = root / "versions"
        self._receiving: set[Path] = set()

    def folder(self, digest: str) -> Path:
        return self.root / BLANK if digest == BLANK else self._versions / digest

    def folder_for_engine(self, digest: str) -> Path:
        return self._root_for_engine / self.folder(digest).relative_to(self.root)

    def evidence_folder(self, name: str, canary: Canary) -> Path:
        return self.root / "canaries" / f"{name}@{canary.version}-{canary.started_at}"

    def lock(self, wait_seconds: float = LOCK_WAIT_SECONDS) -> AsyncFileLock:
        return AsyncFileLock(self.root / "lock", timeout=wait_seconds)

    def read(self) -> Index:
        had_versions = self._versions.exists()
        try:
            data = self._index.read_text(encoding="utf-8-sig")
            if (found := msgspec.json.decode(data, type=Header).format) != FORMAT:
                raise self._damaged(f"has format {found}, and this release reads {FORMAT}. Upgrade Sayable")
            return msgspec.json.decode(data, type=Index)
        except FileNotFoundError:
            if had_versions:
                raise self._damaged("is missing. Restore it, or move its folder away to start again") from None
            return Index(FORMAT, {})
        except (ValueError, RecursionError, OSError) as error:
            raise self._damaged(f"is damaged ({error}). Restore it, or move its folder away to start again") from None

    def _damaged(self, problem: str) -> ApiError:
        return ApiError(500, "store_damaged", f"The adapter index {self._index} {problem}.")

    def verify(self, digest: str) -> None:
        """An engine would serve damaged weights without a word, or die of them."""
        with suppress(OSError):
            if digest == BLANK:
                blank.write(self.folder(digest))
            if digest == BLANK or digest_of(self.folder(digest)) == digest:
                return
        message = f"The files in {self.folder(digest)} are damaged or missing. Push the same adapter again."
        raise ApiError(500, "store_damaged", message)

    def write(self, index: Index) -> None:
        data = msgspec.json.format(msgspec.json.encode(index))
        if not self._index.exists() or self._index.read_bytes() != data:
            draft = self._index.with_suffix(".draft")
            draft.write_bytes(data)
            _replace(draft, self._index)

    @contextmanager
    def incoming(self) -> Iterator[Path]:
        folder = self.root / "incoming" / secrets.token_hex(8)
        folder.mkdir(parents=True)
        self._receiving.add(folder)
        try:
            yield folder
        finally:
            self._receiving.remove(folder)
            shutil.rmtree(folder, ignore_errors=True)

    def keep(self, incoming: Path, digest: str) -> None:
        """Make the incoming files a version's. If it has them already, this mends any that were damaged."""
        if not self._index.exists():
            self.write(self.read())
        self.folder(digest).mkdir(parents=True, exist_ok=True)
        for file in list(incoming.iterdir()):
            _replace(file, self.folder(digest) / file.name)
        _sync(self._versions)

    def renew_leases(self, digests: Iterable[str]) -> None:
        """Tell every gateway that an engine holds these versions: vLLM dies if it rereads one and finds it gone."""
        for folder in (*map(self.folder, digests), *self._receiving.copy()):
            with suppress(OSError):
                os.utime(folder)

    def garbage(self, index: Index) -> list[Path]:
        kept, expired = set(map(self.folder, index.digests())), time.time() - LEASE_SECONDS
        kept |= {self.evidence_folder(name, each.canary) for name, each in index.adapters.items() if each.canary}
        folders = {folder for kind in ("versions", "incoming", "canaries") for folder in self.root.glob(f"{kind}/*")}
        return [folder for folder in folders - kept if folder.stat().st_mtime < expired]

    def sweep(self) -> None:
        """Delete what no name refers to and no engine holds. The caller has the lock."""
        for folder in self.garbage(self.read()):
            shutil.rmtree(folder, ignore_errors=True)


def _replace(source: Path, target: Path) -> None:
    _sync(source)
    source.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
