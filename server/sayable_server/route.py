"""Where a request goes."""

from typing import NamedTuple


class Route(NamedTuple):
    """A base model or one adapter version. Both names come from the engine or the store, so they are safe as labels."""

    model: str
    version: str = "base"
    digest: str = ""
    pinned: bool = False

    def __str__(self) -> str:
        return f"{self.model}@{self.version}" if self.digest else self.model


UNKNOWN = Route("unknown", "none")
