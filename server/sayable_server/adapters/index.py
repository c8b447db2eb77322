"""The store's index: the names, their versions, and which of them callers get."""

import time
from typing import Annotated, Literal

import msgspec

from sayable_server.adapters.files import NAME
from sayable_server.route import Route

FORMAT = 1
CHANGES_KEPT = 100

Kind = Literal["pushed", "canary_started", "promoted", "rolled_back", "refused", "removed"]
Author = Literal["operator", "server"]


class Version(msgspec.Struct, frozen=True):
    number: int
    digest: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32}\Z")]
    pushed_at: int
    rank: int

    def route(self, name: str, *, pinned: bool = False) -> Route:
        return Route(name, str(self.number), self.digest, pinned)


class Canary(msgspec.Struct, frozen=True):
    version: int
    share: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    started_at: float


class Change(msgspec.Struct, frozen=True):
    """`version` is the one that it befell: None for a refused push, and for a name that was removed whole."""

    change: Kind
    version: int | None
    by: Author
    reason: str
    at: int = msgspec.field(default_factory=lambda: int(time.time()))


class Adapter(msgspec.Struct):
    """A public name. It stays in the index after it is removed, so that a version's number never gets a new meaning."""

    versions: list[Version] = []
    history: list[int] = []  # The versions that have been live, ending with the one that is.
    canary: Canary | None = None
    changes: list[Change] = []
    last_number: int = 0
    bundled: bool = False  # It came with Sayable, and no operator has changed it since.

    def __post_init__(self) -> None:
        named = [*self.history, self.canary.version] if self.canary else self.history
        if not all(map(self.find, named)) or (self.canary and not self.history):
            raise ValueError("it names a version that it doesn't list")
        # Left at their defaults by a slip in the file, these would hide a name, or give a number a second meaning.
        if self.versions and not (self.history and self.last_number >= max(each.number for each in self.versions)):
            raise ValueError("its `history` or `last_number` doesn't fit its versions")

    def find(self, number: int) -> Version | None:
        return next((version for version in self.versions if version.number == number), None)

    @property
    def live(self) -> Version | None:
        return self.find(self.history[-1]) if self.history else None

    @property
    def on_trial(self) -> Version | None:
        return self.find(self.canary.version) if self.canary else None

    def version_of(self, digest: str, rank: int) -> Version:
        """The version that has these files, or else the next one."""
        known = (version for version in self.versions if version.digest == digest)
        return next(known, Version(self.last_number + 1, digest, int(time.time()), rank))

    def add(self, version: Version) -> None:
        if version not in self.versions:
            self.versions.append(version)
            self.last_number = version.number

    def move_to(self, version: Version) -> None:
        self.history = [number for number in self.history if number != version.number] + [version.number]
        self.canary = None

    def drop(self, version: Version) -> None:
        self.versions.remove(version)
        self.history = [number for number in self.history if number != version.number]

    def surplus(self, keep: int) -> list[Version]:
        """The oldest versions beyond `keep`, but none that callers get or that a rollback would need."""
        needed = {*self.history[-2:], self.canary and self.canary.version}
        spare = [version for version in self.versions if version.number not in needed]
        return spare[: max(0, len(self.versions) - keep)]


class Header(msgspec.Struct):
    format: int


class Index(Header):
    adapters: dict[Annotated[str, msgspec.Meta(pattern=rf"^{NAME.pattern}\Z")], Adapter]

    def digests(self) -> set[str]:
        return {version.digest for adapter in self.adapters.values() for version in adapter.versions}

    def serving(self) -> list[Route]:
        """The live versions and the canaries."""
        return [
            version.route(name)
            for name, adapter in self.adapters.items()
            for version in (adapter.live, adapter.on_trial)
            if version
        ]
