"""A web address as a person would read it out."""

import re

_PARTS = re.compile(r"(?:https?://)?(?:[^/@]*@)?(?:www\.)*(?P<host>[^/?#]*)(?P<path>[^?#]*)", re.IGNORECASE)
_PIECE = re.compile(r"[^\W_]+(?:[-_.:][^\W_]+)*")
_LONGEST_PATH = 60


def spoken_address(address: str, *, english: bool) -> str:
    """The host and path. The scheme, the query and a path too long to note down are left out."""
    parts = _PARTS.match(address)
    if not parts:
        return ""
    path = re.sub(r"%[0-9A-Fa-f]{2}", "-", parts["path"]) if len(parts["path"]) <= _LONGEST_PATH else ""
    pieces = [" ".join(words) for piece in [parts["host"], *path.split("/")] if (words := _PIECE.findall(piece))]
    if not english:
        return "/".join(pieces)
    return " slash ".join(re.sub(r"(?<!\d)\.|\.(?!\d)", " dot ", piece) for piece in pieces)
