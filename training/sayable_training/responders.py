"""Models that answer prompts, local or behind a URL, with their replies saved as they arrive."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from sayable.errors import SayableError
from sayable_training.data.example import Message, digest
from sayable_training.memo import Memo

if TYPE_CHECKING:
    from sayable_training.generation import LocalModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# In an adapter's folder: who or what labelled the preferences that it learned from, a sentence or two a line.
LABELS = "labels.txt"
REWARD_MODEL = "reward_model.json"  # marks the folder of one

Prompts = Sequence[list[Message]]


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.7
    max_tokens: int = 256
    seed: int = 0


class Answer(NamedTuple):
    text: str
    cut_off: bool


class Responder(Protocol):
    @property
    def identity(self) -> str:
        """Changes whenever the model's replies may."""

    def stream(self, prompts: Prompts, sampling: Sampling, label: str) -> Iterator[tuple[int, Answer]]:
        """Each prompt's index and answer, as it is finished."""


def ask(responder: Responder, prompts: Prompts, sampling: Sampling, memo: Memo, label: str) -> list[Answer]:
    """An answer to each prompt. Only those that the memo lacks are generated."""
    identity = responder.identity
    keys = [digest(identity, astuple(sampling), prompt) for prompt in prompts]
    saved = memo.each(keys, lambda missing: responder.stream([prompts[i] for i in missing], sampling, label))
    return [Answer(text.strip(), cut_off) for text, cut_off in saved]


class LocalBase:
    """A model on this machine. It loads when a reply is first needed, and once for all of its adapters."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._identity: str | None = None
        self._loaded: LocalModel | None = None

    @property
    def identity(self) -> str:
        self._identity = self._identity or _model_identity(self.name)
        return self._identity

    def stream(self, prompts: Prompts, sampling: Sampling, label: str) -> Iterator[tuple[int, Answer]]:
        return _stream(self.load(), prompts, sampling, label)

    def load(self) -> "LocalModel":
        from sayable_training.generation import LocalModel  # torch takes seconds, and saved replies don't need it

        self._loaded = self._loaded or LocalModel.load(self.name)
        return self._loaded


class LocalAdapter:
    """A LoRA adapter, put on its base for as long as it is answering."""

    def __init__(self, base: LocalBase, folder: Path) -> None:
        files = [folder / "adapter_config.json", folder / "adapter_model.safetensors"]
        if missing := next((file for file in files if not file.is_file()), None):
            raise SayableError(f"{folder} has no {missing.name}. Give a folder that `sayable train` made.")
        refuse_reward_model(folder)
        self._base, self._folder = base, folder
        self._content = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]

    @property
    def identity(self) -> str:
        return digest(self._base.identity, self._content)

    def stream(self, prompts: Prompts, sampling: Sampling, label: str) -> Iterator[tuple[int, Answer]]:
        from sayable_training.generation import LocalModel
        from sayable_training.models import attach_adapter

        base = self._base.load()
        adapted = attach_adapter(base.model, self._folder)
        try:
            yield from _stream(LocalModel(adapted, base.tokenizer), prompts, sampling, label)
        finally:
            adapted.unload()


def base_of(folder: Path) -> str:
    try:
        base = json.loads((folder / "adapter_config.json").read_bytes())["base_model_name_or_path"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SayableError(f"{folder} has no readable adapter_config.json. Give an adapter's folder.") from error
    return str(base or DEFAULT_MODEL)


def refuse_reward_model(folder: Path) -> None:
    """Its weights would match no layer of a chat model, which would then answer as if it had no adapter."""
    if (folder / REWARD_MODEL).exists():
        raise SayableError(f"{folder} holds a reward model, which scores replies and writes none. Give an adapter.")


def read_labels(folder: Path) -> list[str]:
    path = folder / LABELS
    return path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if path.is_file() else []


def _stream(model: "LocalModel", prompts: Prompts, sampling: Sampling, label: str) -> Iterator[tuple[int, Answer]]:
    for index, reply in model.stream(
        prompts, temperature=sampling.temperature, max_tokens=sampling.max_tokens, seed=sampling.seed, label=label
    ):
        yield index, Answer(reply.text, reply.cut_off)


def _model_identity(name: str) -> str:
    if Path(name).is_dir():
        files = sorted(file for file in Path(name).resolve().iterdir() if file.is_file())
        return digest([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    from huggingface_hub import hf_hub_download

    try:
        revision = Path(hf_hub_download(name, "config.json")).parent.name
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise SayableError(f"can't find {name}. Give a Hugging Face model ID or a model's folder. ({cause})") from error
    return digest(name, revision)
