"""Adapters as people copy, edit and mix them up, in each command that reads one."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from sayable.cli import main
from sayable_training import models
from sayable_training.pipeline.recipe import load_recipe
from tests.support.loras import write_lora

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
COMMANDS = [
    ["merge", "mine", "--out", "out"],
    ["eval", "mine", "--out", "out"],
    ["train", "grpo", "--out", "out", "--set", "adapter=mine", "--set", "data=rows.txt"],
]


@pytest.fixture
def adapter(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.txt").write_text("Why?\nHow?\n")
    return write_lora(tmp_path / "mine", layers=2, shapes={"self_attn.q_proj": (32, 32)}, base_model_name_or_path=model)


def config(**fields):
    return lambda folder: (folder / CONFIG).write_text(json.dumps(json.loads((folder / CONFIG).read_text()) | fields))


def weights(change):
    return lambda folder: save_file(
        dict(change(*each) for each in load_file(folder / WEIGHTS).items()), folder / WEIGHTS
    )


DAMAGE = {
    "no folder": (shutil.rmtree, f"has no {CONFIG}"),
    "a whole model": (lambda folder: (folder / CONFIG).rename(folder / "config.json"), "holds a whole model"),
    "empty config": (lambda folder: (folder / CONFIG).write_text(""), "is not valid JSON"),
    "deep config": (lambda folder: (folder / CONFIG).write_text("[" * 100_000), "is not valid JSON"),
    "a list as config": (lambda folder: (folder / CONFIG).write_text("[]"), "Give a LoRA adapter"),
    "another method": (config(peft_type="IA3"), "Give a LoRA adapter"),
    "a classifier": (config(task_type="SEQ_CLS"), "trained for SEQ_CLS"),
    "another rank": (config(r=4), f"Restore its {CONFIG}"),
    "a rank in words": (config(r="eight"), f"Restore its {CONFIG}"),
    "other modules": (config(target_modules=["v_proj"]), "doesn't fit"),
    "a lost base": (config(base_model_name_or_path="/no/such/model"), "can't load /no/such/model"),
    "a pickle": (lambda folder: (folder / WEIGHTS).rename(folder / "adapter_model.bin"), f"has no {WEIGHTS}"),
    "cut short": (lambda folder: (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-9]), "is damaged"),
    "a pointer": (lambda folder: (folder / WEIGHTS).write_text("version 1\noid sha256:0\nsize 9\n"), "git lfs pull"),
    "NaN": (weights(lambda name, weight: (name, weight * torch.nan)), "holds NaN"),
    "other paths": (weights(lambda name, weight: (name.replace("layers", "text.layers"), weight)), "doesn't fit"),
    "another width": (weights(lambda name, weight: (name, weight[:16, :16].contiguous())), "doesn't fit"),
}


@pytest.mark.parametrize(("damage", "message"), DAMAGE.values(), ids=DAMAGE)
def test_a_broken_adapter_is_named_before_any_weights_load(adapter, tmp_path, monkeypatch, capsys, damage, message):
    damage(adapter)
    monkeypatch.setattr("transformers.AutoModelForCausalLM.from_pretrained", None)
    for command in COMMANDS:
        assert main(command) == 1
        assert message in capsys.readouterr().err, command
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_reads_the_same_however_it_was_saved(model, adapter, encoding):
    def logits():
        return models.load_model(model, adapter)(torch.arange(9)[None]).logits

    clean = logits()
    text = json.dumps(json.loads((adapter / CONFIG).read_text()), indent=2).replace("\n", "\r\n")
    (adapter / CONFIG).write_bytes(text.encode(encoding))
    assert torch.equal(logits(), clean)


def test_training_goes_on_with_the_adapters_own_base_unless_another_is_named(model, adapter, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load_recipe("grpo", ["adapter=~/mine"]).model == model
    copy = shutil.copytree(model, tmp_path / "copy")
    changes = ["model=~/copy", "grpo=false", "stages.sft={add_bundled: true, max_examples: 1}", "report.prompts=0"]
    assert main([*COMMANDS[-1], *(f"--set={change}" for change in changes)]) == 0
    assert json.loads((tmp_path / "out" / CONFIG).read_text())["base_model_name_or_path"] == str(copy)
