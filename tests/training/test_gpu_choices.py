"""What is decided for a GPU. CUDA itself is stood in for, so these show the choices and not that they work."""

import os

import pytest
import torch

from sayable.cli import main
from sayable.errors import SayableError
from sayable_training import device, models


def test_no_kernels_are_fetched_when_a_model_starts_to_train(model):
    assert not models.load_model(model).train().use_kernels
    assert not models.load_encoder(model, {})[1].use_kernels


@pytest.mark.parametrize(
    ("visible", "flags", "expected"),
    [(None, [], "0"), ("2,3", [], "2"), ("", [], ""), ("2,3", ["--processes=2"], "2,3")],
)
def test_a_single_process_sees_a_single_gpu(monkeypatch, visible, flags, expected):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert main(["train", "no-such-recipe", "--out", "out", *flags]) == 1
    assert os.environ["CUDA_VISIBLE_DEVICES"] == expected


def test_each_process_takes_its_own_gpu_and_leaves_cudnns_attention_out(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert device.best_device() == torch.device("cuda:3")
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_memory_that_torch_keeps_for_reuse_counts_as_free(monkeypatch):
    for name, value in {"mem_get_info": (1, 80), "memory_reserved": 79, "memory_allocated": 9}.items():
        monkeypatch.setattr(torch.cuda, name, lambda _, value=value: value)
    assert device.free_memory(torch.device("cuda")) == 71


def test_a_model_that_does_not_fit_is_named(model, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("transformers.PreTrainedModel.to", full)
    with pytest.raises(SayableError, match="choose a smaller model"):
        models.load_model(model)
