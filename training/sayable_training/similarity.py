"""How close two texts are in meaning: the cosine of their MiniLM embeddings."""

import functools
from collections.abc import Sequence

import torch

from sayable_training.models import Model, Tokenizer, load_encoder

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # The encoder's own limit, as sentence-transformers applies it.
BATCH_SIZE = 32


def similarities(texts: Sequence[str], references: Sequence[str]) -> list[float]:
    """The cosine between each text and its reference."""
    vectors = _embed({*texts, *references})
    return [float(vectors[text] @ vectors[reference]) for text, reference in zip(texts, references, strict=True)]


@torch.no_grad()
def _embed(texts: set[str]) -> dict[str, torch.Tensor]:
    by_length = sorted(texts, key=lambda text: (len(text), text))
    vectors: dict[str, torch.Tensor] = {}
    for start in range(0, len(by_length), BATCH_SIZE):
        batch = by_length[start : start + BATCH_SIZE]
        tokenizer, model = _encoder()
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        inputs = inputs.to(model.device)
        sums = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
        vectors.update(zip(batch, torch.nn.functional.normalize(sums).cpu(), strict=True))
    return vectors


@functools.cache
def _encoder() -> tuple[Tokenizer, Model]:
    return load_encoder(ENCODER, {}, dtype=torch.float32)
