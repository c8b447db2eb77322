"""Whole runs of `sayable train` on a tiny model."""

import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import huggingface_hub.constants
import pytest
import torch
import yaml
from safetensors.torch import load_file

from sayable.cli import main
from sayable.errors import SayableError
from sayable_training.generation import LocalModel
from sayable_training.pipeline import processes
from sayable_training.pipeline.session import Session
from tests.support.preference_runs import VOWELS, curve, vowel_pairs

ROWS = [
    {"prompt": f"Tip {number}?", "completion": "Rest.", "chosen": "Rest.", "rejected": "- Eat\n- Nap"}
    for number in range(16)
]
REWARD = f"{__name__}:share_of_vowels"
STEPS = {"max_steps": 4, "checkpoint_seconds": 0, "learning_rate": 0.005}
STAGES = {"sft": STEPS, "dpo": STEPS | {"epochs": 2}, "grpo": STEPS | {"max_tokens": 8, "reward": REWARD, "beta": 0.1}}


def share_of_vowels(attempts):
    return [len(re.findall("[aeiou]", attempt.text, re.IGNORECASE)) / 8 for attempt in attempts]


def write_recipe(model, folder, stages, out="out", rows=ROWS, **keys):
    """Gives the arguments that run it."""
    data = folder / "rows.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    recipe = {"model": model, "data": str(data), "held_out": 0, "report": {"prompts": 0}, "stages": stages, **keys}
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    return ["train", str(folder / "recipe.yaml"), "--out", str(folder / out)]


@pytest.fixture
def command(model, tmp_path):
    return functools.partial(write_recipe, model, tmp_path)


@pytest.fixture(scope="module")
def unbroken(model, tmp_path_factory):
    """The result of `STAGES`, with its work kept beside it."""
    folder = tmp_path_factory.mktemp("unbroken")
    assert main([*write_recipe(model, folder, STAGES), "--keep-work"]) == 0
    return folder / "out"


@pytest.fixture
def work(unbroken, tmp_path):
    return shutil.copytree(unbroken.with_suffix(".partial"), tmp_path / "out.partial")


@pytest.fixture(scope="module")
def taught(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    assert main(write_recipe(model, folder, {"sft": {"max_steps": 40, "learning_rate": 0.02}})) == 0
    return folder / "out"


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


def test_sft_teaches_the_reply_and_leaves_a_peft_folder_with_a_card(taught, model):
    out = taught
    assert set(replies(model, out)) == {"Rest."}
    assert {path.name for path in out.iterdir()} == {
        "README.md",
        "adapter_config.json",
        "adapter_model.safetensors",
        "recipe.yaml",
    }
    assert json.loads((out / "adapter_config.json").read_text())["base_model_name_or_path"] == model
    assert "16 examples to train on" in (out / "README.md").read_text()
    assert torch.cuda.is_available() or f"on {torch.get_num_threads()} of the CPU's" in (out / "README.md").read_text()
    assert not out.with_suffix(".partial").exists()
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


def test_the_recipe_beside_an_adapter_makes_it_again_and_another_seed_does_not(unbroken, tmp_path):
    again = ["train", str(unbroken / "recipe.yaml"), "--out"]
    assert main([*again, str(tmp_path / "same")]) == 0
    assert main([*again, str(tmp_path / "other"), "--set", "seed=1"]) == 0
    assert torch.equal(weights(unbroken), weights(tmp_path / "same"))
    assert not torch.equal(weights(unbroken), weights(tmp_path / "other"))


def test_a_run_that_is_stopped_in_each_stage_ends_where_an_unbroken_one_does(
    command, unbroken, interrupt, tmp_path, capsys
):
    for stage in STAGES:
        interrupt(stage)
        assert main(command(STAGES)) == 130
        assert not (tmp_path / "out").exists()
    # As after a power cut.
    next(tmp_path.glob("out.partial/grpo-*/checkpoint-3/optimizer.pt")).write_bytes(b"")
    assert main(command(STAGES)) == 0
    resumed = re.findall(r"(\w+): resuming after step (\d)", capsys.readouterr().err)
    assert resumed == [("sft", "3"), ("dpo", "3"), ("grpo", "2")]
    assert torch.equal(weights(tmp_path / "out"), weights(unbroken))


def stages_run(capsys):
    return re.findall(r"(\w+): starting", capsys.readouterr().err)


def test_a_changed_recipe_redoes_only_the_stages_that_the_change_affects(command, work, capsys):
    assert main([*command(STAGES), "--set", "dpo.beta=0.3"]) == 0
    assert stages_run(capsys) == ["dpo", "grpo"]


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("done.json", lambda path: path.write_bytes(b"")),
        ("adapter", shutil.rmtree),
        ("adapter/adapter_model.safetensors", lambda path: path.write_bytes(b"")),
    ],
)
def test_a_finished_stage_that_was_damaged_is_done_again(command, unbroken, work, tmp_path, capsys, part, damage):
    damage(next(work.glob(f"dpo-*/{part}")))
    assert main(command(STAGES)) == 0
    assert stages_run(capsys) == ["dpo"]
    assert torch.equal(weights(tmp_path / "out"), weights(unbroken))


def test_training_can_go_on_from_an_adapter(command, model, taught, tmp_path):
    assert main(command({"dpo": {"max_steps": 2}}, adapter=str(taught))) == 0
    assert set(replies(model, tmp_path / "out")) == {"Rest."}
    assert not torch.equal(weights(tmp_path / "out"), weights(taught))


def test_recomputing_activations_changes_nothing_but_memory(command, unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr(Session, "_is_short_of_memory", lambda *_: True)
    assert main(command(STAGES)) == 0
    assert torch.allclose(weights(tmp_path / "out"), weights(unbroken), atol=2e-3)


def test_with_no_held_out_prompt_to_ask_the_adapter_still_comes(command, tmp_path, capsys):
    rows = [row | {"category": "json"} for row in ROWS]
    assert main(command({"sft": {"max_steps": 1}}, rows=rows, held_out=2, report={"prompts": 2})) == 0
    assert "there is no report" in capsys.readouterr().err
    assert "has not been evaluated" in (tmp_path / "out" / "README.md").read_text()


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


def test_a_kill_leaves_the_old_adapter_whole_and_a_second_run_is_refused_meanwhile(command, taught, tmp_path, capsys):
    before = weights(shutil.copytree(taught, tmp_path / "out"))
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
def test_two_processes_train_what_one_does(command, tmp_path, monkeypatch, capfd):
    """Every trainer is in one run, since starting the processes takes longer than the training."""
    sft = {"max_steps": 4, "checkpoint_seconds": 0}
    judge = sft | {"learning_rate": 0.01}
    # With one prompt a minibatch, a process has nothing of its own in each update.
    ppo = sft | {"max_steps": 2, "batch_size": 4, "generations": 2, "minibatches": 4, "max_tokens": 8}
    own_loops = {"reward-model": judge, "ppo": ppo | {"reward": {"reward-model": 1, VOWELS: 0.5}}}
    stages = {"sft": sft, "dpo": STAGES["dpo"], "grpo": STAGES["grpo"] | {"reward": VOWELS}, **own_loops}
    rows, one, two = vowel_pairs(40), tmp_path / "one", tmp_path / "two"
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    assert main([*command(stages, "two", rows), "--processes", "2", "--keep-work"]) == 0
    assert capfd.readouterr().err.count("grpo: starting") == 1
    assert "in 2 processes" in (two / "README.md").read_text()
    after_sft, after_grpo = (next(tmp_path.glob(f"two.partial/{stage}-*/adapter")) for stage in ("sft", "grpo"))

    assert main(command({"sft": sft}, "sft", rows)) == 0
    assert card_figure(two, "loss") == pytest.approx(card_figure(tmp_path / "sft", "loss"), abs=0.02)
    assert (weights(after_sft) - weights(tmp_path / "sft")).abs().mean() < 2e-4

    assert main(command(own_loops, "one", rows, adapter=str(after_grpo))) == 0
    for label in ("reward", "grad_norm", "value_loss"):
        assert curve(two, label)[0] == pytest.approx(curve(one, label)[0], rel=0.05, abs=0.01)
    assert (weights(one / "stages/reward-model") - weights(two / "stages/reward-model")).float().abs().mean() < 1e-3


def test_a_process_that_loses_the_others_says_so(monkeypatch):
    def closed(_):
        raise RuntimeError("Connection closed by peer")

    monkeypatch.setattr(processes, "count", lambda: 2)
    monkeypatch.setattr("accelerate.PartialState.wait_for_everyone", closed)
    with pytest.raises(SayableError, match="lost touch with the others"):
        processes.wait_for_all()


def test_a_process_that_fails_is_reported_with_no_traceback(command, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr("sayable_training.commands.train._arguments", lambda _: ["speak", str(tmp_path / "absent")])
    assert main([*command({"sft": {}}), "--processes", "2"]) == 1
    errors = capfd.readouterr().err
    assert "failed, for the reason above" in errors
    assert "Traceback" not in errors
