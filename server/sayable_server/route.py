"""Where a request goes."""

from typing import NamedTuple


class Route(NamedTuple):
    """A base model or one adapter version. Both names come from the engine or the store, so they are safe as labels."""

    model: str
    version: str = "base"
    digest: str | None = None
    pinned: bool = False

    def __str__(self) -> str:
        return self.model if self.digest is None else f"{self.model}@{self.version}"


UNKNOWN = Route("unknown", "none")
