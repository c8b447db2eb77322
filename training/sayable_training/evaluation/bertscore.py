"""BERTScore F1 (Zhang et al., 2020) on roberta-base, with no IDF weights or rescaling."""

import functools
from collections.abc import Iterator, Sequence

import torch
import transformers

from sayable_training.device import best_device, best_dtype
from sayable_training.models import Model, Tokenizer, load_encoder

ENCODER = "FacebookAI/roberta-base"
LAYERS = 10  # the layer that the authors chose for this encoder; the two above it aren't run


def bertscores(texts: Sequence[str], references: Sequence[str]) -> Iterator[float]:
    for text, reference in zip(texts, references, strict=True):
        if not text.strip() or not reference.strip():
            yield 0.0
            continue
        cosines = _embed(text) @ _embed(reference).T
        # The start and end tokens can be matched, but aren't scored themselves.
        precision, recall = cosines[1:-1].amax(1).mean(), cosines[:, 1:-1].amax(0).mean()
        yield float(2 * precision * recall / (precision + recall))


@functools.lru_cache(maxsize=1024)  # every model in a comparison meets the same references
@torch.no_grad()
def _embed(text: str) -> torch.Tensor:
    tokenizer, model = _encoder()
    inputs = tokenizer(text.strip(), truncation=True, max_length=512, return_tensors="pt").to(model.device)
    return torch.nn.functional.normalize(model(**inputs).last_hidden_state[0].float())


@functools.cache
def _encoder() -> tuple[Tokenizer, Model]:
    # The weights that are left out on purpose would be listed in a long warning.
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    dtype = best_dtype(best_device())
    encoder = load_encoder(ENCODER, {"add_prefix_space": True}, dtype=dtype, num_hidden_layers=LAYERS)
    transformers.logging.set_verbosity(verbosity)
    return encoder
