"""What can be told from a model's name, with no torch."""

from pathlib import Path

from sayable.errors import SayableError
from sayable_training.data.example import digest


def model_identity(name: str) -> str:
    """Changes whenever the weights of this folder or hub ID may have. Fails if there is no such model."""
    if Path(name).is_dir():
        files = sorted(file for file in Path(name).resolve().iterdir() if file.is_file())
        return digest([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    from huggingface_hub import hf_hub_download

    try:
        revision = Path(hf_hub_download(name, "config.json")).parent.name
    except (OSError, ValueError) as error:
        raise cannot_load(name, error) from error
    return digest(name, revision)


def cannot_load(name: str, error: Exception) -> SayableError:
    cause = str(error).strip().partition("\n")[0]
    return SayableError(f"can't load {name}. Give a Hugging Face model ID or a model's folder. ({cause})")
