"""Recipes, and the mistakes that `sayable train` reports before it loads a model."""

import subprocess
import sys

import pytest

from sayable.cli import main
from sayable_training.pipeline.recipe import bundled_recipes, load_recipe
from sayable_training.pipeline.run import prepare
from tests.support.chat_server import dead_url


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """Runs the command, which must fail before any work, and gives its message."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, out="out"):
        assert main(["train", *arguments, "--out", out]) == 1
        assert not list(tmp_path.glob("*.partial/*-*/"))
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("name", bundled_recipes())
def test_each_bundled_recipe_is_ready_to_run(name):
    job = prepare(load_recipe(name))
    assert len(job.examples) > len(job.held_out) > 30


def test_the_paper_recipe_has_the_papers_settings():
    recipe = load_recipe("paper")
    grpo = recipe.stages["grpo"]
    assert (recipe.lora.rank, recipe.lora.alpha, grpo.learning_rate, grpo.beta) == (16, 32, 1e-5, 0.2)
    assert (grpo.generations, grpo.max_tokens, grpo.temperature, grpo.reward) == (4, 256, 0.7, {"paper": 1})
    assert 450 * grpo.epochs / grpo.batch_size == 675


def test_set_reaches_every_level():
    changes = ["sft.learning_rate=3e-4", "stages.sft.epochs=2", "lora.rank=4", "data=[a.csv, b.csv]", "answer=false"]
    changes += ["stages.polish={kind: grpo, reward: {speech: 1, paper: 0.5}}", "teacher=http://localhost:1/v1#big"]
    recipe = load_recipe("quick", changes)
    assert list(recipe.stages) == ["sft", "polish"]
    assert (recipe.stages["sft"].learning_rate, recipe.stages["sft"].epochs) == (3e-4, 2)
    assert (recipe.lora.rank, recipe.data) == (4, ["a.csv", "b.csv"])
    assert recipe.stages["polish"].reward == {"speech": 1, "paper": 0.5}
    assert recipe.teacher == "http://localhost:1/v1#big"


@pytest.mark.parametrize("name", ["calls #2.csv", "2024: calls.csv", "[old] calls.csv", "2024-01-31", "no", "007"])
def test_a_file_name_stays_as_typed(name):
    assert load_recipe("quick", [f"data={name}"]).data == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "mine.yaml").write_bytes("# café\r\nstages:\r\n  sft:\r\n\r\n  dpo: {beta: 1e-2}\r\n".encode(encoding))
    stages = load_recipe(str(tmp_path / "mine.yaml")).stages
    assert (list(stages), stages["dpo"].beta) == (["sft", "dpo"], 0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("modle=x", "modle is not a recipe key. Did you mean model?"),
        ("sft.epoch=2", "sft.epoch is not a recipe key. Did you mean epochs?"),
        ("stf.epochs=2", "stf is not a recipe key. Did you mean sft?"),
        ("lora.rnk=2", "lora.rnk is not a recipe key. Did you mean rank?"),
        ("lora.rank=0", "lora.rank is wrong: input should be greater than 0"),
        ("sft.epochs=many", "sft.epochs is wrong"),
        ("sft.learning_rate=nan", "sft.learning_rate is wrong"),
        ("sft=3", "sft must hold the stage's settings"),
        ("stages=3", "needs `stages`"),
        ("sft=false", "no stage that trains"),
        ("stages.gpro={}", "gpro is not a kind of stage. Did you mean grpo?"),
        ("stages.grpo.reward=nice", "nice is not a reward"),
        ("stages.grpo.reward=sft", "sft is not a reward"),
        ("format=2", "format is wrong"),
        ("epochs", "write it as KEY=VALUE"),
        ("data=nowhere.csv", "nowhere.csv: no such file"),
        ("adapter=nowhere", "no adapter_config.json"),
        ("held_out=0", "the report needs held-out prompts"),
    ],
)
def test_a_wrong_setting_is_named(refusal, change, message):
    assert message in refusal("quick", "--set", change)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "needs `stages`"),
        (b"stages: [sft]", "needs `stages`"),
        (b"stages:\n  sft: {\n", "line 3: not valid YAML"),
        (b"stages:\n  sft:\n  sft:\n", "line 3: not valid YAML: sft appears twice"),
        (b"stages:\n  ../up: {kind: sft}", "can't name a stage"),
        (b"stages: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (b"\x80\x81", "Save it as UTF-8"),
    ],
)
def test_a_wrong_recipe_file_is_named(refusal, tmp_path, text, message):
    (tmp_path / "mine.yaml").write_bytes(text)
    assert message in refusal("mine.yaml")


def test_an_unknown_recipe_an_empty_set_and_a_dead_teacher_are_named(refusal, tmp_path):
    assert "Did you mean voice?" in refusal("vioce")
    (tmp_path / "empty.jsonl").touch()
    assert "empty.jsonl" in refusal("quick", "--set", "data=empty.jsonl")
    with dead_url() as url:
        assert f"can't reach {url}" in refusal("quick", "--set", f"teacher={url}")


def test_what_exists_is_left_alone(refusal, tmp_path):
    for file in ("old/adapter_config.json", "notes/todo.txt", "new.partial/mine.txt"):
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text("keep")
    assert "add --overwrite" in refusal("quick", out="old")
    assert "is not an adapter" in refusal("quick", "--overwrite", out="notes")
    assert "is not an adapter" in refusal("quick", "--overwrite", out="notes/todo.txt")
    assert "is in the way" in refusal("quick", out="new")
    (tmp_path / "old" / "calls.csv").write_text("keep")
    assert "also holds calls.csv" in refusal("quick", "--overwrite", out="old")
    assert [file.read_text() for file in tmp_path.glob("*/*")] == ["keep"] * 4


def test_a_bad_row_is_named_before_torch_is_imported(tmp_path):
    (tmp_path / "calls.jsonl").write_text('{"prompt": "Hi"}\n{"prompt": "Hello"}\n{"prompt": \n')
    script = "import sys; from sayable.cli import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    arguments = [sys.executable, "-c", script, "train", "voice", "--out", "out", "--set", "data=calls.jsonl"]
    run = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert "calls.jsonl, line 3" in run.stderr
    assert run.stdout == "False\n"
