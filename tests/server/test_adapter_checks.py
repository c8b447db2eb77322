"""What is refused before an engine sees it."""

import io
import json
import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from sayable_server.adapters import checks
from sayable_server.adapters.base_model import short_name
from sayable_server.adapters.files import CONFIG, WEIGHTS
from sayable_server.engine.client import Model
from sayable_server.errors import ApiError
from tests.support.loras import write_lora

SHAPES = {"q_proj": (6, 4)}
A, B = (f"base_model.model.model.layers.0.q_proj.lora_{side}.weight" for side in "AB")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "Tiny-Chat"
    folder.mkdir()
    save_file({"model.layers.0.q_proj.weight": np.zeros((6, 4), np.float32)}, folder / "model.safetensors")
    return Model("an-alias", root=str(folder))


@pytest.fixture(scope="module")
def check(tmp_path_factory, base):
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("target")

    def check(config=bytes, weights=bytes, any_base=False, base=base, **options):
        defaults = {"layers": 1, "rank": 2, "shapes": SHAPES, "base_model_name_or_path": "someone/tiny-chat"}
        write_lora(source, **defaults | options)
        files = io.BytesIO(config((source / CONFIG).read_bytes())), io.BytesIO(weights((source / WEIGHTS).read_bytes()))
        return checks.receive(*files, target, base, any_base=any_base, max_rank=16)

    return check


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"config": lambda data: data[:-1]}, "not valid JSON"),
        ({"config": lambda data: b"[]"}, "JSON object"),
        ({"peft_type": "IA3"}, "Only LoRA"),
        ({"task_type": "SEQ_CLS"}, "CAUSAL_LM"),
        ({"r": "eight"}, r"\$.r"),
        ({"lora_alpha": float("nan")}, "lora_alpha"),
        ({"use_rslora": "false"}, "use_rslora"),
        ({"r": 4}, "has rank 2"),
        ({"r": 1, "rank_pattern": {"k_proj": 4}}, "has rank 2"),
        ({"rank": 32}, "rank is 32"),
        ({"rank_pattern": {"k_proj": 64}}, "rank is 64"),
        ({"prefix": "decoder.layers"}, "doesn't have"),
        ({"use_dora": True}, "use_dora"),
        ({"bias": "all"}, "bias"),
        ({"modules_to_save": ["lm_head"]}, "modules_to_save"),
        ({"init_lora_weights": "pissa"}, "pissa"),
        ({"base_model_name_or_path": "someone/large-chat"}, "trained on someone/large-chat"),
        ({"weights": lambda data: pickle.dumps({})}, "pickle"),
        ({"weights": lambda data: b"PK\x03\x04" + data[9:]}, "pickle"),
        ({"weights": lambda data: b"version https://"}, "Git LFS"),
        ({"weights": lambda data: b""}, "not a safetensors file"),
        ({"weights": lambda data: data[:20]}, "cut short"),
        ({"weights": lambda data: data[:-1]}, "cut short"),
        ({"weights": lambda data: data + b"\0"}, "bytes after"),
        ({"weights": lambda data: data.replace(b"[2,4]", b"[2,9]")}, "damaged header"),
        ({"edit": dict.clear}, "no tensors"),
        ({"edit": lambda tensors: tensors.pop(B)}, "lora_A and a lora_B"),
        ({"edit": lambda tensors: tensors.update({"score.weight": tensors[A].copy()})}, "score.weight"),
        ({"edit": lambda tensors: np.put(tensors[B], -1, np.nan)}, "NaN"),
        ({"edit": lambda tensors: tensors.update({A: np.full((2, 4), -np.inf, np.float16)})}, "infinity"),
        ({"shapes": {"q_proj": (5, 4)}}, "another model"),
        ({"layers": 2}, "doesn't have"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_adapter_is_refused_with_its_cause(check, options, cause):
    with pytest.raises(ApiError, match=cause) as refusal:
        check(**options)
    assert refusal.value.status == 400


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_by_an_editor_is_the_same_adapter(check, encoding):
    def resaved(data):
        return json.dumps(json.loads(data), indent=4).replace("\n", "\r\n").encode(encoding)

    assert check(config=resaved) == check() != check(seed=1)


def test_fit_is_known_only_when_the_base_has_the_modules(check, tmp_path):
    assert check().fits
    save_file({"language_model.layers.0.q_proj.weight": np.zeros((6, 4), np.float32)}, tmp_path / "model.safetensors")
    assert not check(base=Model("tiny-chat", root=str(tmp_path))).fits
    assert check(base_model_name_or_path="my-copy", any_base=True).fits


@given(st.integers(0, 250), st.binary(min_size=1, max_size=3))
def test_a_damaged_byte_anywhere_is_harmless_or_refused(check, place, junk):
    with suppress(ApiError):
        assert check(weights=lambda data: data[:place] + junk + data[place + len(junk) :]).rank == 2


@pytest.mark.parametrize(
    "name", ["Org/Chat-1B", "/models/chat-1b/", r"C:\models\Chat-1B", "/hub/models--Org--Chat-1B/snapshots/0a1b"]
)
def test_a_model_has_one_short_name_wherever_it_lives(name):
    assert short_name(name) == "chat-1b"
