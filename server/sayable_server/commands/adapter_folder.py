"""Finds an adapter's two files in the folder that a user names, or says what that folder is instead."""

from pathlib import Path

from sayable.errors import SayableError
from sayable_server.adapters.files import CONFIG, NO_PICKLES, WEIGHTS

_WANTED = "Give the folder that PEFT or `sayable train` wrote."


def adapter_files(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "doesn't exist"
        raise SayableError(f"{folder} {problem}. {_WANTED}")
    paths = {name: folder / name for name in (CONFIG, WEIGHTS)}
    for name, path in paths.items():
        if path.is_symlink() and not path.exists():  # As in a copy of a folder from the Hugging Face cache.
            raise SayableError(f"{path} links to {path.readlink()}, which is missing. Copy the folder with `cp -rL`.")
        if not path.is_file():
            raise SayableError(f"{folder} has no {name}. {_advice(folder)}")
    return paths


def _advice(folder: Path) -> str:
    if (folder / "adapter_model.bin").exists():
        return NO_PICKLES
    if inner := sorted(str(file.parent) for file in folder.glob(f"*/{WEIGHTS}")):
        return f"Give one of the adapters inside it: {', '.join(inner[:10])}"
    if (folder / "config.json").exists() and not (folder / CONFIG).exists():
        return f"It holds a whole model, which is served with: sayable serve --model {folder}"
    return _WANTED
