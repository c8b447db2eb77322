"""Whole runs of `sayable train` on a tiny model."""

import json
import re
import signal
import subprocess
import sys
import time

import huggingface_hub.constants
import pytest
import torch
import yaml
from safetensors.torch import load_file

from sayable.cli import main
from sayable_training.generation import LocalModel
from sayable_training.pipeline.monitor import Monitor
from sayable_training.pipeline.session import Session
from tests.support.tiny_model import make_tiny_model

ROWS = [
    {"prompt": f"Tip {number}?", "completion": "Rest.", "chosen": "Rest.", "rejected": "- Eat\n- Nap"}
    for number in range(16)
]
REWARD = f"{__name__}:share_of_vowels"
STAGES = {
    "sft": {"max_steps": 4},
    "dpo": {"max_steps": 4, "epochs": 2},
    "grpo": {"max_steps": 4, "max_tokens": 8, "reward": REWARD, "beta": 0.1},
}


def share_of_vowels(attempts):
    return [len(re.findall("[aeiou]", attempt.text, re.IGNORECASE)) / 8 for attempt in attempts]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def command(model, tmp_path):
    """Writes a recipe with these stages, and gives the arguments that run it."""

    def write(stages, out="out", rows=ROWS, **keys):
        data = tmp_path / "rows.jsonl"
        data.write_text("".join(json.dumps(row) + "\n" for row in rows))
        recipe = {"model": model, "data": str(data), "held_out": 0, "report": {"prompts": 0}, "stages": stages, **keys}
        (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
        return ["train", str(tmp_path / "recipe.yaml"), "--out", str(tmp_path / out)]

    return write


def weights(folder):
    return torch.cat(
        [tensor.flatten() for _, tensor in sorted(load_file(folder / "adapter_model.safetensors").items())]
    )


def replies(model, adapter=None, temperature=0.0):
    prompts = [[{"role": "user", "content": f"Tip {number}?"}] for number in range(20, 84)]
    answers = LocalModel.load(model, adapter).generate(prompts, temperature=temperature, max_tokens=8)
    return [reply.text for reply in answers]


def card_figure(folder, label):
    return float(re.search(rf"{label} (-?[\d.]+)", (folder / "README.md").read_text())[1])


def test_sft_teaches_the_reply_and_leaves_a_peft_folder_with_a_card(command, model, tmp_path):
    assert main(command({"sft": {"max_steps": 40, "learning_rate": 0.02}})) == 0
    out = tmp_path / "out"
    assert set(replies(model, out)) == {"Rest."}
    assert {path.name for path in out.iterdir()} == {
        "README.md",
        "adapter_config.json",
        "adapter_model.safetensors",
        "recipe.yaml",
    }
    assert json.loads((out / "adapter_config.json").read_text())["base_model_name_or_path"] == model
    assert "16 examples to train on" in (out / "README.md").read_text()
    assert not (tmp_path / "out.partial").exists()
    assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY


def test_dpo_learns_to_prefer_the_chosen_side(command, tmp_path):
    assert main(command({"dpo": {"max_steps": 12, "learning_rate": 0.005}})) == 0
    assert card_figure(tmp_path / "out", "accuracy") == 1
    assert card_figure(tmp_path / "out", "margin") > 1


def test_grpo_raises_the_reward_from_prompts_alone(command, model, tmp_path):
    grpo = {"max_steps": 30, "max_tokens": 8, "learning_rate": 0.02, "reward": REWARD}
    assert main(command({"grpo": grpo}, rows=[{"prompt": row["prompt"]} for row in ROWS[:3]])) == 0
    before, after = (len(re.findall("(?i)[aeiou]", "".join(replies(model, a, 0.7)))) for a in (None, tmp_path / "out"))
    assert after > 2 * before


def test_the_recipe_beside_an_adapter_makes_it_again_and_another_seed_does_not(command, tmp_path):
    assert main(command(STAGES)) == 0
    again = ["train", str(tmp_path / "out" / "recipe.yaml"), "--out"]
    assert main([*again, str(tmp_path / "same")]) == 0
    assert main([*again, str(tmp_path / "other"), "--set", "seed=1"]) == 0
    assert torch.equal(weights(tmp_path / "out"), weights(tmp_path / "same"))
    assert not torch.equal(weights(tmp_path / "out"), weights(tmp_path / "other"))


@pytest.mark.parametrize("interrupted", STAGES)
def test_a_resumed_run_ends_where_an_unbroken_one_does(command, tmp_path, monkeypatch, capsys, interrupted):
    stages = {name: {**settings, "checkpoint_seconds": 0, "learning_rate": 0.005} for name, settings in STAGES.items()}
    assert main(command(stages, "unbroken")) == 0

    def interrupt(monitor, args, state, control, **_):
        if monitor._name == interrupted and state.global_step == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "on_step_begin", interrupt)
        assert main(command(stages)) == 130
    assert not (tmp_path / "out").exists()
    assert main(command(stages)) == 0
    assert f"{interrupted}: resuming after step 3" in capsys.readouterr().err
    assert torch.equal(weights(tmp_path / "out"), weights(tmp_path / "unbroken"))


def test_a_changed_recipe_redoes_only_the_stages_that_the_change_affects(command, capsys):
    assert main([*command(STAGES), "--keep-work"]) == 0
    capsys.readouterr()
    assert main([*command(STAGES), "--overwrite", "--set", "dpo.beta=0.3"]) == 0
    assert re.findall(r"(\w+): (starting|already done)", capsys.readouterr().err) == [
        ("sft", "already done"),
        ("dpo", "starting"),
        ("grpo", "starting"),
    ]


def test_training_can_go_on_from_an_adapter(command, model, tmp_path):
    assert main(command({"sft": {"max_steps": 40, "learning_rate": 0.02}}, "first")) == 0
    assert main(command({"dpo": {"max_steps": 2}}, adapter=str(tmp_path / "first"))) == 0
    assert set(replies(model, tmp_path / "out")) == {"Rest."}
    assert not torch.equal(weights(tmp_path / "out"), weights(tmp_path / "first"))


def test_recomputing_activations_changes_nothing_but_memory(command, tmp_path, monkeypatch):
    assert main(command(STAGES, "kept")) == 0
    monkeypatch.setattr(Session, "_is_short_of_memory", lambda *_: True)
    assert main(command(STAGES)) == 0
    assert torch.allclose(weights(tmp_path / "out"), weights(tmp_path / "kept"), atol=2e-3)


def test_a_long_conversation_loses_its_oldest_turns_and_keeps_its_reply(command, monkeypatch, capsys):
    turns = [{"role": role, "content": f"{role} {n}"} for n in range(30) for role in ("user", "assistant")]
    prompt = [{"role": "system", "content": "Be kind."}, *turns, {"role": "user", "content": "Now?"}]
    rows = [{"prompt": prompt, "completion": "Rest."}, {"prompt": "Why? " * 50, "completion": "Rest."}]
    trained, dataset = [], Session.dataset
    monkeypatch.setattr(Session, "dataset", lambda session, rows: trained.extend(rows) or dataset(session, rows))
    assert main(command({"sft": {"max_prompt_tokens": 80}}, rows=rows)) == 0
    assert [row["prompt"] for row in trained] == [[prompt[0], *prompt[-3:]]]
    assert "left out 1 examples" in capsys.readouterr().err


def test_a_run_that_diverges_stops_with_the_remedy_and_no_adapter(command, tmp_path, capsys):
    assert main(command({"sft": {"max_steps": 8, "learning_rate": 1e30}})) == 1
    assert "--set sft.learning_rate" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_kill_leaves_the_old_adapter_whole_and_a_second_run_is_refused_meanwhile(command, tmp_path, capsys):
    assert main(command({"sft": {"max_steps": 1}})) == 0
    before = weights(tmp_path / "out")
    endless = [*command({"sft": {"max_steps": 20_000, "checkpoint_seconds": 0}}), "--overwrite"]
    with subprocess.Popen([sys.executable, "-m", "sayable", *endless]) as run:
        try:
            while run.poll() is None and not any(tmp_path.glob("out.partial/sft-*/checkpoint-*")):
                time.sleep(0.2)
            assert main(endless) == 1
        finally:
            run.kill()
    assert run.returncode == -signal.SIGKILL
    assert "another run is writing" in capsys.readouterr().err
    assert torch.equal(weights(tmp_path / "out"), before)


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two processes need two GPUs, or none")
def test_two_processes_train_what_one_does(command, tmp_path):
    (tmp_path / "letters.py").write_text("def count(attempts):\n    return [len(set(a.text)) for a in attempts]\n")
    stages = {name: {**settings, "checkpoint_seconds": 0} for name, settings in STAGES.items()}
    stages["grpo"]["reward"] = "letters:count"
    arguments = [sys.executable, "-m", "sayable", *command(stages), "--processes", "2", "--keep-work"]
    run = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("grpo: starting") == 1
    assert "in 2 processes" in (tmp_path / "out" / "README.md").read_text()

    assert main(command({"sft": stages["sft"]}, "one")) == 0
    (shared,) = tmp_path.glob("out.partial/sft-*/adapter")
    assert card_figure(tmp_path / "out", "loss") == pytest.approx(card_figure(tmp_path / "one", "loss"), abs=0.02)
    assert (weights(shared) - weights(tmp_path / "one")).abs().mean() < 2e-4
