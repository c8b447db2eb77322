"""Models that answer prompts, local or behind a URL, with their replies saved as they arrive."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from sayable_training.adapter_folder import check_adapter, content_hashes
from sayable_training.data.example import Message, digest
from sayable_training.memo import Memo
from sayable_training.model_names import model_identity
from sayable_training.progress import say

if TYPE_CHECKING:
    from sayable_training.generation import LocalModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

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
        self._identity = self._identity or model_identity(self.name)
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
        check_adapter(folder)
        self._base, self._folder, self._content = base, folder, content_hashes(folder)

    @property
    def identity(self) -> str:
        return digest(self._base.identity, self._content)

    def check_fit(self) -> None:
        """Fail now, and not after the base has answered everything."""
        from sayable_training.models import attach_adapter, load_outline

        attach_adapter(load_outline(self._base.name), self._folder)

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
    return str(check_adapter(folder).get("base_model_name_or_path") or DEFAULT_MODEL)


def _stream(model: "LocalModel", prompts: Prompts, sampling: Sampling, label: str) -> Iterator[tuple[int, Answer]]:
    """One endless call must not stop a whole job. As behind a URL, a prompt that can't be read gets an empty reply."""
    from sayable_training.device import if_out_of_memory
    from sayable_training.generation import shortened

    room = model.room(sampling.max_tokens)
    fitted = {i: fit[0] for i, prompt in enumerate(prompts) if (fit := shortened(model.tokenizer, prompt, room))}
    if cut := sum(prompt != prompts[index] for index, prompt in fitted.items()):
        say(f"{label}: {cut} prompts lose their oldest turns, to fit the model")
    if too_long := [index for index in range(len(prompts)) if index not in fitted]:
        say(f"{label}: {len(too_long)} prompts are too long for the model, and count as empty replies")
        yield from ((index, Answer("", False)) for index in too_long)
    indexes = list(fitted)
    with if_out_of_memory():
        for place, reply in model.stream(list(fitted.values()), **asdict(sampling), label=label):
            yield indexes[place], Answer(reply.text, reply.cut_off)
