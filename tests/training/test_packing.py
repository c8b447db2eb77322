"""A packed batch must give what a padded one does."""

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model
from trl.trainer.utils import add_fused_lm_head

from sayable_training import packing
from sayable_training.models import load_model
from sayable_training.pipeline.packed_loss import use_packed_loss
from tests.support.tiny_model import make_tiny_model

# Padded on both sides, as GRPO does. The rows share openings, and two of them are equal.
TOKENS = torch.tensor([[1, 1, 5, 6, 7, 8, 9], [1, 5, 6, 7, 20, 1, 1], [1, 1, 5, 6, 7, 8, 9], [9, 5, 6, 7, 8, 1, 1]])
LOGGED = ("entropy", "mean_logits", "is_top1")


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=6))
def test_each_distinct_opening_is_packed_once_and_rows_come_back(rows):
    packed = packing.pack(rows, torch.device("cpu"))
    assert len(packed.tokens) == len({tuple(row[: end + 1]) for row in rows for end in range(len(row))})
    assert [packed.tokens[path][: len(row)].tolist() for path, row in zip(packed.rows, rows, strict=True)] == rows
    assert packed.rows.flatten()[packed.origins].tolist() == list(range(len(packed.tokens)))


def log_probs_and_gradients(base, is_packed):
    torch.manual_seed(0)
    model = get_peft_model(base.cpu(), LoraConfig(target_modules="all-linear", init_lora_weights=False))
    add_fused_lm_head(model.get_base_model(), 0.7, outputs=("log_probs", *LOGGED))
    if is_packed:
        use_packed_loss(model, 0.7)
    labels = TOKENS.masked_fill((TOKENS == 1) | (torch.arange(7) < 3), -100)
    output = model(input_ids=TOKENS, attention_mask=(TOKENS != 1).long(), labels=labels, fused_lm_head=True)
    (output.log_probs * torch.arange(1, 5)[:, None]).sum().backward()
    figures = [output[name] for name in ("log_probs", "label_mask", *LOGGED)]
    return [*figures, *(p.grad for p in model.parameters() if p.requires_grad)]


@pytest.mark.parametrize("plain_up_to", [0, 384], ids=["fused attention", "plain attention"])
@pytest.mark.parametrize("family", sorted(packing.FAMILIES))
def test_packed_losses_and_gradients_equal_padded_ones(tmp_path, monkeypatch, family, plain_up_to):
    monkeypatch.setattr("sayable_training.models.best_dtype", lambda device: torch.float32)
    monkeypatch.setattr(packing, "MAX_PLAIN_ATTENTION", plain_up_to)
    name = make_tiny_model(tmp_path, family, sliding_window=None)
    ours = load_model(name)
    assert packing.can_pack(ours)
    expected = log_probs_and_gradients(transformers.AutoModelForCausalLM.from_pretrained(name), is_packed=False)
    torch.testing.assert_close(log_probs_and_gradients(ours, is_packed=True), expected, atol=1e-3, rtol=1e-3)


def test_a_model_with_a_sliding_window_is_not_packed(tmp_path):
    assert not packing.can_pack(load_model(make_tiny_model(tmp_path, "mistral", sliding_window=4)))
