"""The reward model as a stage, as a reward, and as a folder."""

import json
import math
import random
import shutil
from statistics import fmean, pstdev

import pytest
import torch
import yaml

from sayable.cli import main
from sayable.errors import SayableError
from sayable_training.data import Example, load_examples, write_examples
from sayable_training.pipeline.recipe import load_recipe
from sayable_training.pipeline.run import prepare
from sayable_training.reward_model.saved import LearnedReward, read_about
from sayable_training.reward_model.trainer import ranking_loss, shorter_wins
from sayable_training.rewards import Attempt
from tests.support.fake_engine import FakeEngine
from tests.support.preference_runs import arguments, train, vowel_pairs
from tests.support.servers import serve

PAIRS = vowel_pairs(100)
PROMPT = [{"role": "user", "content": "Tip 700?"}]


@pytest.fixture(scope="module")
def trained(model, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "judge"
    assert train(model, out, PAIRS, "ppo=false", "reward-model.epochs=2", "reward-model.layers=1") == 0
    return out


def parts(model, tmp_path, rows, *changes):
    given = arguments(model, tmp_path / "out", rows, *changes)[4:]
    recipe = load_recipe("ppo-smoke", [change.removeprefix("--set=") for change in given])
    return recipe.stages["reward-model"].split(prepare(recipe))


def test_the_ranking_loss_matches_worked_examples():
    chosen, rejected, margins = torch.tensor([[1.0, 2, 0, 2], [1, 0, 2, 1], [0, 0, 0, 1]])
    expected = [math.log(2), math.log(1 + math.exp(-2)), math.log(1 + math.exp(2)), math.log(2)]
    assert ranking_loss(chosen, rejected, margins).tolist() == pytest.approx(expected)


def test_shorter_wins_counts_words_and_half_a_point_for_a_tie():
    sides = [("Yes.", "Yes it is."), ("Indubitably.", "It is."), ("It is so.", "No."), ("Yes.", "No.")]
    assert shorter_wins([Example(PROMPT, chosen=chosen, rejected=rejected) for chosen, rejected in sides]) == 0.625


def test_it_learns_what_length_cannot_tell_and_says_who_labelled(trained):
    about = read_about(trained)
    assert (about.held_out_pairs, about.accuracy, about.shorter_wins) == (10, 1, 0.5)
    assert "100 pairs labelled by rule (vowels)" in (trained / "README.md").read_text()


def test_saved_scores_are_standard_and_do_not_depend_on_the_batch(model, trained, tmp_path):
    reward = LearnedReward(trained)
    attempts = [
        Attempt(text, p.prompt) for p in parts(model, tmp_path, PAIRS).held_out for text in (p.chosen, p.rejected)
    ]
    scores = reward(attempts)
    assert (fmean(scores), pstdev(scores)) == pytest.approx((0, 1), abs=0.05)
    assert [reward([attempt])[0] for attempt in attempts] == pytest.approx(scores, abs=0.05)


def test_it_scores_any_reply_and_a_cut_off_one_lower(trained):
    reward = LearnedReward(trained, cut_off_penalty=2)
    whole, cut_off = reward([Attempt("aei", PROMPT), Attempt("aei", PROMPT, cut_off=True)])
    assert whole - cut_off == pytest.approx(2)
    odd = [Attempt(""), Attempt("a" * 9000, PROMPT), Attempt("é😀", [{"role": "user", "content": "Why? " * 2000}])]
    assert all(map(math.isfinite, reward(odd)))


def test_a_tenth_is_held_out_by_prompt_also_after_the_recipe_took_its_own(model, tmp_path):
    rows = [pair | {"chosen": pair["chosen"] + "a" * more} for pair in vowel_pairs(300) for more in range(3)]
    kept, held_out = parts(model, tmp_path, rows, "held_out=0.1")
    assert len(kept) / len(held_out) == pytest.approx(9, abs=0.4)
    assert not {pair.question for pair in kept} & {pair.question for pair in held_out}


def test_it_stops_early_on_labels_that_are_noise_and_keeps_its_best_step(model, tmp_path, capsys):
    chance = random.Random(1)
    rows = [
        p | dict(zip(("chosen", "rejected"), chance.sample([p["chosen"], p["chosen"][::-1] + "o"], 2), strict=True))
        for p in PAIRS
    ]
    changes = ("ppo=false", "reward-model.epochs=50", "reward-model.schedule=constant")
    assert train(model, tmp_path / "long", rows, *changes) == 0
    best = read_about(tmp_path / "long").best_step
    assert f"stopped early after step {best + 3 * 3}, and kept the weights of step {best}" in capsys.readouterr().err
    assert train(model, tmp_path / "short", rows, *changes, f"reward-model.max_steps={best}") == 0
    for name in ("adapter_model.safetensors", "head.safetensors"):
        assert (tmp_path / "long" / name).read_bytes() == (tmp_path / "short" / name).read_bytes()


def test_a_margin_widens_the_gap_that_training_asks_for(model, tmp_path, capsys):
    for margin, loss in ((0, "0.693"), (1, "1.31")):
        rows = vowel_pairs(20, margin=margin)
        assert train(model, tmp_path / str(margin), rows, "ppo=false", "reward-model.max_steps=1") == 0
        assert f"loss {loss}" in capsys.readouterr().err


def test_margins_and_labellers_survive_a_file_and_a_bad_margin_is_named(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Prompt;Chosen;Rejected;Margin;Labelled by\nHi?;Yes.;No.;0,5;listeners\nSo?;A;B;;\n"
    )
    pairs = load_examples(tmp_path / "a.csv")
    assert [(pair.margin, pair.labelled_by) for pair in pairs] == [(0.5, "listeners"), (0, None)]
    write_examples(pairs, tmp_path / "b.jsonl")
    assert load_examples(tmp_path / "b.jsonl") == pairs
    (tmp_path / "c.jsonl").write_text(json.dumps(PAIRS[0] | {"margin": "a lot"}))
    with pytest.raises(SayableError, match="line 1: `margin` must be a number"):
        load_examples(tmp_path / "c.jsonl")


def test_grpo_reuses_it_from_an_earlier_run_and_the_report_says_who_labelled(model, trained, tmp_path):
    (tmp_path / "prompts.txt").write_text("\n".join(pair["prompt"] for pair in PAIRS))
    stages = {"judge": {"kind": "reward-model", "reuse": str(trained)}}
    stages["grpo"] = {"reward": "judge", "max_steps": 2, "max_tokens": 8}
    recipe = {"model": model, "data": str(tmp_path / "prompts.txt"), "stages": stages, "report": {"prompts": 0}}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    first, second = tmp_path / "first", tmp_path / "second"
    assert main(["train", str(tmp_path / "recipe.yaml"), "--out", str(first)]) == 0
    assert main(["train", str(tmp_path / "recipe.yaml"), "--out", str(second), "--set", f"judge.reuse={first}"]) == 0
    assert read_about(second / "stages" / "judge") == read_about(trained)

    quick = "--limit 2 --checks 0 --max-tokens 4 --no-prompted --skip bertscore --skip dependency_depth"
    assert main(["eval", str(second), "--out", str(tmp_path / "report"), *quick.split()]) == 0
    assert "labelled by rule (vowels)" in (tmp_path / "report" / "report.html").read_text()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "reward_model.json").unlink(), "holds no reward model"),
        (lambda folder: (folder / "head.safetensors").unlink(), "has no head.safetensors"),
        (lambda folder: (folder / "head.safetensors").write_text("?"), "is damaged"),
        (lambda folder: (folder / "adapter_model.safetensors").write_text(""), "is damaged"),
        (lambda folder: (folder / "adapter_config.json").write_text("{"), "is not valid JSON"),
        (lambda folder: (folder / "reward_model.json").write_text('{"format": 2}'), "from a later Sayable"),
    ],
)
def test_a_broken_folder_is_named_before_any_model_loads(trained, tmp_path, capsys, damage, message):
    damage(copy := shutil.copytree(trained, tmp_path / "copy"))
    assert train("no/such-model", tmp_path / "out", PAIRS, f"reward-model.reuse={copy}", "ppo.reward=reward-model") == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("rows", [[{"prompt": "Hi?"}, {"prompt": "Why?"}], PAIRS[:1]])
def test_too_few_pairs_are_reported_before_any_model_loads(tmp_path, capsys, rows):
    assert train("no/such-model", tmp_path / "out", rows) == 1
    assert "needs rows with chosen and rejected" in capsys.readouterr().err


def test_nothing_takes_it_for_an_adapter(model, trained, tmp_path, capsys):
    assert train(model, tmp_path / "out", PAIRS, f"adapter={trained}") == 1
    assert main(["eval", str(trained), "--out", str(tmp_path / "report")]) == 1
    assert capsys.readouterr().err.count("holds a reward model") == 2
    with FakeEngine() as engine, serve(tmp_path / "server", "--upstream", engine.url) as server:
        for flags in ((), ("--force",)):
            push = server.adapters("push", "judge", trained, *flags)
            assert push.returncode == 1
            assert "a chat model needs CAUSAL_LM" in push.stderr
        assert "judge" not in server.http.get("/v1/models").text
