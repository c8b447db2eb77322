"""Whole runs with a PPO stage."""

import json
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file

from sayable.cli import main
from sayable_training import models
from sayable_training.generation import LocalModel
from sayable_training.ppo.trainer import Trainer
from sayable_training.rewards import Attempt
from tests.support.preference_runs import VOWELS, arguments, curve, train, vowel_pairs, vowels

PAIRS = vowel_pairs(40)
PROMPTS = [{"prompt": pair["prompt"]} for pair in PAIRS]
ALONE = ("reward-model=false", "ppo.system_prompt=")
LEARNING = ("ppo.max_steps=25", "ppo.batch_size=8", "ppo.generations=4", "ppo.learning_rate=0.01")
MIXED = f"ppo.reward={{reward-model: 1, '{VOWELS}': 0.5}}"


def distance(one, other):
    weights, others = (load_file(folder / "adapter_model.safetensors") for folder in (one, other))
    return fmean(float((weights[name].float() - others[name]).abs().mean()) for name in weights)


def unseen_vowels(model, adapter=None):
    prompts = [[{"role": "user", "content": f"Tip {number}?"}] for number in range(40, 100)]
    return fmean(vowels([Attempt(r.text) for r in LocalModel.load(model, adapter).generate(prompts, max_tokens=8)]))


def test_reward_rises_on_unseen_prompts_and_the_penalty_holds_kl_down(model, tmp_path):
    free, held = tmp_path / "free", tmp_path / "held"
    assert train(model, free, PROMPTS, *ALONE, *LEARNING, "ppo.beta=0", "ppo.lam=0.95", "ppo.reuses=2") == 0
    assert train(model, held, PROMPTS, *ALONE, *LEARNING, "ppo.beta=1") == 0
    assert unseen_vowels(model, free) > 3 * unseen_vowels(model)
    assert curve(held, "kl")[0] == 0
    assert 0 < fmean(curve(held, "kl")[-5:]) < fmean(curve(free, "kl")[-5:]) / 4
    assert all(".lora_" in name for name in load_file(free / "adapter_model.safetensors"))


def test_the_value_head_learns_a_score_that_never_changes(model, tmp_path):
    steady = (f"ppo.reward={__name__}:always_one", "ppo.generations=1", "ppo.beta=0", "ppo.value_weight=1")
    assert train(model, tmp_path / "out", PROMPTS, *ALONE, *LEARNING, *steady) == 0
    losses = curve(tmp_path / "out", "value_loss")
    assert losses[-1] < losses[0] / 5


def always_one(attempts):
    return [1.0] * len(attempts)


def not_a_number(attempts):
    return [float("nan")] * len(attempts)


def test_ppo_learns_from_a_reward_model_alone_and_the_card_says_who_labelled(model, tmp_path):
    out = tmp_path / "out"
    changes = ("ppo.reward=reward-model", "ppo.system_prompt=", "reward-model.epochs=4", "reward-model.layers=1")
    assert train(model, out, PAIRS, *LEARNING, *changes, "reward-model.cut_off_penalty=0") == 0
    assert unseen_vowels(model, out) > 2 * unseen_vowels(model)
    card = (out / "README.md").read_text()
    assert "40 pairs labelled by rule (vowels)" in card
    assert "held-out accuracy on labels by rule (vowels) 1, shorter wins 0.5" in card
    assert main([*arguments(model, out, PAIRS), "--overwrite"]) == 0


def test_rewards_are_mixed_by_weight(model, tmp_path):
    assert train(model, tmp_path / "out", PAIRS, MIXED) == 0
    total, learned, rule = (curve(tmp_path / "out", f"reward{part}") for part in ("", "/reward-model", f"/{VOWELS}"))
    assert total == pytest.approx([one + 0.5 * other for one, other in zip(learned, rule, strict=True)], abs=0.01)


def test_kl_is_against_the_base_even_when_an_adapter_came_first(model, tmp_path):
    assert train(model, tmp_path / "first", PROMPTS, *ALONE, "ppo.learning_rate=0.02") == 0
    assert train(model, tmp_path / "out", PROMPTS, *ALONE, f"adapter={tmp_path / 'first'}") == 0
    assert curve(tmp_path / "out", "kl")[0] > 0.5


def test_a_resumed_run_ends_where_an_unbroken_one_does(model, tmp_path, interrupt, capsys):
    changes = (MIXED, "reward-model.checkpoint_seconds=0", "ppo.checkpoint_seconds=0", "ppo.max_steps=4")
    assert train(model, tmp_path / "unbroken", PAIRS, *changes) == 0
    for stage in ("reward-model", "ppo"):
        interrupt(stage)
        assert train(model, tmp_path / "out", PAIRS, *changes) == 130
        assert not (tmp_path / "out").exists()
        assert len(list(tmp_path.glob(f"out.partial/{stage}-*/checkpoint-*"))) == 1
    assert train(model, tmp_path / "out", PAIRS, *changes) == 0
    assert capsys.readouterr().err.count(": resuming after step 3") == 2
    assert distance(tmp_path / "out", tmp_path / "unbroken") == 0
    assert curve(tmp_path / "out", "reward") == curve(tmp_path / "unbroken", "reward")


def test_the_size_of_a_pass_changes_nothing_but_memory(model, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "best_dtype", lambda _: torch.float32)
    assert train(model, tmp_path / "whole", PAIRS, MIXED) == 0
    assert train(model, tmp_path / "split", PAIRS, MIXED, "ppo.pass_tokens=1", "reward-model.pass_tokens=1") == 0
    assert curve(tmp_path / "split", "grad_norm") == pytest.approx(curve(tmp_path / "whole", "grad_norm"), rel=0.01)


def test_a_prompt_keeps_its_system_message_or_gets_the_plain_one(model, tmp_path, monkeypatch):
    seen, start = [], Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda *given: seen.extend(given[-1]) or start(*given))
    rows = [{"prompt": "Hi?", "system": "Be kind."}, {"prompt": "Why?"}, {"prompt": "Why?", "completion": "So."}]
    assert train(model, tmp_path / "out", rows, "reward-model=false", "ppo.max_steps=1") == 0
    assert sorted(example.prompt[0]["content"] for example in seen) == ["Be kind.", "You are a helpful assistant."]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("ppo.reward=reward-model", "reward-model is not a reward"),
        (f"ppo.reward={__name__}:not_a_number", "one finite number for each attempt"),
        ("ppo.reward=builtins:len", "one finite number for each attempt"),
        ("ppo.lam=2", "ppo.lam is wrong"),
        ("ppo.max_prompt_tokens=3", "no prompt to train on"),
        ("ppo.learning_rate=1e30", "--set ppo.learning_rate"),
    ],
)
def test_a_run_that_cannot_work_says_why_and_leaves_no_adapter(model, tmp_path, capsys, change, message):
    assert train(model, tmp_path / "out", PROMPTS, *ALONE, change) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_smoke_recipe_makes_an_adapter_that_vllm_serves_and_a_reward_model_that_it_refuses(vllm_server, tmp_path):
    out = tmp_path / "smoke"
    assert main(["train", "ppo-smoke", "--out", str(out)]) == 0
    assert "labelled by rule" in (out / "README.md").read_text()

    refused = vllm_server.adapters("push", "judge", out / "stages" / "reward-model", "--force")
    assert refused.returncode == 1
    assert "CAUSAL_LM" in refused.stderr
    pushed = vllm_server.adapters("push", "smoke", out)
    assert pushed.returncode == 0, pushed.stderr
    messages = [{"role": "user", "content": "How do I start running?"}]
    reply = vllm_server.openai.chat.completions.create(model="smoke", messages=messages, max_tokens=8)
    assert reply.choices[0].message.content
    assert "judge" not in json.dumps(vllm_server.http.get("/v1/models").json())
    assert vllm_server.adapters("remove", "smoke").returncode == 0
