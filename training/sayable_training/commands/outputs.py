"""Checks on the files that a command is to write, made before its work starts."""

import os
from collections.abc import Iterable
from pathlib import Path

from sayable.errors import SayableError

JSON_LINES = (".jsonl", ".ndjson", ".json")


def check_ending(path: Path | None, endings: tuple[str, ...]) -> None:
    if path and path.suffix.lower() not in endings:
        raise SayableError(f"end the name of {path} with {endings[0]}, which is what it will hold.")


def check_free(outputs: Iterable[Path | None], inputs: Iterable[Path], force: bool) -> None:
    """Not even --force replaces an input, which may have cost people's time."""
    inputs, named = [path for path in inputs if path.exists()], set()
    for path in filter(None, outputs):
        if path.is_dir() or path.resolve() in named or (path.exists() and any(map(path.samefile, inputs))):
            raise SayableError(f"{path} is a folder, or is named twice. Give each output a file of its own.")
        if path.exists() and not force:
            raise SayableError(f"{path} exists. Choose another name, or add --force.")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise SayableError(f"can't write {path}: {folder} isn't a folder that you may write in.")
        named.add(path.resolve())
