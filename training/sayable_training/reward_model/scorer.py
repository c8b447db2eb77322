"""A language model with LoRA and a scalar head, which gives a reply one number."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from sayable.errors import SayableError
from sayable_training.decoding import Tokens
from sayable_training.generation import Messages, encode
from sayable_training.models import Model, attach_adapter, load_model, load_tokenizer, mixed_precision, new_adapter
from sayable_training.passes import head_input, lay_out, new_head, passes
from sayable_training.reward_model.saved import HEAD, Shape

_READING_TOKENS = 4096  # in one pass with no gradients


class Turn(NamedTuple):
    tokens: Tokens  # prompt and reply
    reply_length: int


class Scorer(torch.nn.Module):
    """The head reads the mean of the reply's states.

    Hard words and markup then show wherever they stand. With a head on the last token alone, the model must first
    learn to carry them there, which takes far more pairs than a team can listen to.
    """

    def __init__(self, model: Model, shape: Shape) -> None:
        super().__init__()
        self.model, self.head, self._shape = model, new_head(model), shape
        self._tokenizer = load_tokenizer(shape.model)
        self.eval()

    @classmethod
    def new(cls, shape: Shape, rank: int, alpha: int) -> Self:
        # With this task type, nothing mistakes it for an adapter that can chat.
        return cls(new_adapter(_backbone(shape), rank, alpha, "all-linear", "FEATURE_EXTRACTION"), shape)

    @classmethod
    def load(cls, shape: Shape, folder: Path) -> Self:
        scorer = cls(attach_adapter(_backbone(shape), folder), shape)
        try:
            scorer.head.load_state_dict(load_file(folder / HEAD))
        except RuntimeError as error:
            raise SayableError(f"the reward model in {folder} is damaged. Copy or train it again.") from error
        return scorer

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder, save_embedding_layers=False)
        save_file(self.head.state_dict(), folder / HEAD)

    def encode(self, prompt: Messages, reply: str) -> Turn:
        """What is too long loses the start of its prompt and the end of its reply."""
        opening = encode(self._tokenizer, prompt)[-self._shape.max_prompt_tokens :] if prompt else ()
        words = self._tokenizer.encode(reply.strip(), add_special_tokens=False)[: self._shape.max_reply_tokens]
        return Turn((*opening, *words, self._tokenizer.eos_token_id), len(words) + 1)

    def forward(self, turns: Sequence[Turn]) -> Tensor:
        lengths = [turn.reply_length for turn in turns]
        inputs, places = lay_out(self.model, [turn.tokens for turn in turns], lengths)
        with mixed_precision(self.model):
            states = self.model.get_base_model()(**inputs).last_hidden_state.flatten(0, 1)[places]
        return torch.stack([reply.mean() for reply in self.head(head_input(states)).split(lengths)])

    @torch.no_grad()
    def read(self, turns: Sequence[Turn]) -> list[float]:
        """Scores for any number of turns."""
        batches = passes(range(len(turns)), [turn.tokens for turn in turns], _READING_TOKENS)
        return [score for batch in batches for score in self([turns[index] for index in batch]).tolist()]

    @torch.no_grad()
    def standardise(self, scores: Sequence[float]) -> None:
        """Rescale the head so that these scores get mean 0 and deviation 1. A weight in a mix then has a meaning."""
        deviation, mean = (float(value) for value in torch.std_mean(torch.tensor(scores), correction=0))
        self.head.bias.sub_(mean)
        for weight in self.head.parameters():
            weight.div_(deviation or 1.0)


def _backbone(shape: Shape) -> Model:
    backbone = load_model(shape.model).base_model
    if shape.layers:
        if not hasattr(backbone, "layers"):
            raise SayableError(f"{shape.model} can't be cut to its first layers. Set the stage's `layers` to null.")
        del backbone.layers[shape.layers :]
    return backbone
