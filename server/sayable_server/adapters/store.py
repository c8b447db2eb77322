"""The adapters of one base model, on disk.

    index.json          the names, their versions, and which one is live
    versions/DIGEST/    one PEFT folder, named by its content and never changed
    incoming/           the push that is being checked
    lock                held by whoever changes any of this

Files are in place before the index names them, and the index is replaced in one step. So a reader needs no lock,
several gateways can share the folder, and a process killed at any moment leaves at worst files for the next sweep.
"""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from filelock import AsyncFileLock

from sayable_server.errors import ApiError

FORMAT = 1
LEASE_SECONDS = 10


class Version(msgspec.Struct, frozen=True):
    number: int
    digest: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32}\Z")]
    pushed_at: int
    rank: int


class Adapter(msgspec.Struct):
    """A public name. It stays in the index after it is removed, so that a version's number never gets a new meaning."""

    versions: list[Version] = []
    history: list[int] = []  # The versions that have been live, ending with the one that is.
    last_number: int = 0
    bundled: bool = False  # It came with Sayable, and no operator has changed it since.

    def find(self, number: int) -> Version | None:
        return next((version for version in self.versions if version.number == number), None)

    @property
    def live(self) -> Version | None:
        return self.find(self.history[-1]) if self.history else None

    def move_to(self, version: Version) -> None:
        if version not in self.versions:
            self.versions.append(version)
            self.last_number = version.number
        self.history = [number for number in self.history if number != version.number] + [version.number]


class _Header(msgspec.Struct):
    format: int


class Index(_Header):
    adapters: dict[str, Adapter]

    def digests(self) -> set[str]:
        return {version.digest for adapter in self.adapters.values() for version in adapter.versions}


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._index = root / "index.json"
        self._versions = root / "versions"
        self._incoming = root / "incoming"

    def folder(self, digest: str) -> Path:
        return self._versions / digest

    def lock(self, wait_seconds: float) -> AsyncFileLock:
        return AsyncFileLock(self.root / "lock", timeout=wait_seconds)

    def read(self) -> Index:
        had_versions = self._versions.exists()
        try:
            data = self._index.read_bytes()
            if (found := msgspec.json.decode(data, type=_Header).format) != FORMAT:
                raise self._damaged(f"has format {found}, and this release reads {FORMAT}. Upgrade Sayable")
            return msgspec.json.decode(data, type=Index)
        except FileNotFoundError:
            if had_versions:
                raise self._damaged("is missing. Restore it, or move its folder away to start again") from None
            return Index(FORMAT, {})
        except (ValueError, OSError) as error:
            raise self._damaged(f"is damaged ({error}). Restore it, or move its folder away to start again") from None

    def _damaged(self, problem: str) -> ApiError:
        return ApiError(500, "store_damaged", f"The adapter index {self._index} {problem}.")

    def write(self, index: Index) -> None:
        draft = self._index.with_suffix(".draft")
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(index)))
        _replace(draft, self._index)

    def fresh_incoming(self) -> Path:
        self.clear_incoming()
        self._incoming.mkdir()
        return self._incoming

    def clear_incoming(self) -> None:
        shutil.rmtree(self._incoming, ignore_errors=True)

    def keep_incoming(self, digest: str) -> None:
        """Make the incoming files a version's. If it has them already, this mends any that were damaged."""
        if not self._index.exists():
            self.write(Index(FORMAT, {}))
        self.folder(digest).mkdir(parents=True, exist_ok=True)
        for file in list(self._incoming.iterdir()):
            _replace(file, self.folder(digest) / file.name)
        _sync(self._versions)

    def renew_leases(self, digests: Iterable[str]) -> None:
        """Tell every gateway that an engine holds these versions: vLLM dies if it rereads one and finds it gone."""
        for digest in digests:
            with suppress(OSError):
                os.utime(self.folder(digest))

    def garbage(self, index: Index) -> list[Path]:
        kept, expired = index.digests(), time.time() - LEASE_SECONDS
        folders = [folder for folder in self._versions.glob("*") if folder.name not in kept]
        return [folder for folder in (*folders, *self.root.glob("incoming")) if folder.stat().st_mtime < expired]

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
