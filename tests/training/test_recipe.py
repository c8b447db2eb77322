"""Recipes, and the mistakes that `sayable train` reports before it loads a model."""

import contextlib
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayable.cli import main
from sayable.errors import SayableError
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


def test_numbers_and_names_in_a_file_stay_as_typed(tmp_path):
    (tmp_path / "mine.yaml").write_text("data: [007, 2024-13-45, 1.10]\nseed: 010\nstages: {sft: {epochs: .5}}")
    recipe = load_recipe(str(tmp_path / "mine.yaml"), ["format = 1", "lora.modules=q_proj, v_proj"])
    assert (recipe.data, recipe.seed, recipe.stages["sft"].epochs) == (["007", "2024-13-45", "1.10"], 10, 0.5)
    assert recipe.lora.modules == ["q_proj", "v_proj"]


def test_set_changes_one_of_the_stages_that_share_an_anchor(tmp_path):
    (tmp_path / "mine.yaml").write_text("stages:\n  sft: &a {epochs: 2}\n  dpo: *a\n  grpo: {<<: *a, epochs: 4}")
    stages = load_recipe(str(tmp_path / "mine.yaml"), ["sft.epochs=3"]).stages
    assert [stage.epochs for stage in stages.values()] == [3, 2, 4]


@given(
    st.lists(st.sampled_from([*"\n\t:,[]{}-?", "  ", ": ", "&a ", "*a", "<<", "!!int ", "1", "sft", "kind", "null"]))
)
def test_any_text_is_a_recipe_or_gets_a_message(pieces):
    with contextlib.suppress(SayableError):
        assert load_recipe("quick", [f"stages={{sft: {''.join(pieces)}}}"]).stages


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
        ("sft.epochs=2,5", "sft.epochs is wrong: input should be a valid number"),
        ("sft=null", "write sft=false to leave it out"),
        ("stages.SFT={}", "Did you mean sft?"),
        ("stages.grpo.reward=absent:mine", "No module named 'absent'"),
        ("model=/no/such/model", "can't load /no/such/model"),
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
        (b"stages:\n\tsft:", "line 2: not valid YAML: it holds a tab. Use spaces"),
        ("stages:\n\xa0\xa0sft:".encode(), "plain spaces"),
        (b"seed: !!int x", "Leave the tag out"),
        (b"stages: &a {sft: *a}", "at most 20000 values"),
        (b"a0: &a0 x\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(40)), "at most"),
        (b"stages: " + b"[" * 2000, "nested too deeply"),
        (b'{"prompt": "Hi"}\n' * 70_000, "Data goes in --set data=FILE"),
        (b"stages: {sft: {}, dpo: {}}", "dpo needs rows with chosen and rejected"),
        (b"data: bundled:legal\nstages: {grpo: {}, sft: {}}", "sft found no reply"),
        (b"\x80\x81", "Save it as UTF-8"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_wrong_recipe_file_is_named(refusal, tmp_path, text, message):
    (tmp_path / "mine.yaml").write_bytes(text)
    assert message in refusal("mine.yaml")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["lora.modules=query"], "lora.modules doesn't fit"),
        (["lora.modules=[q_proj, vproj]"], "lora.modules names vproj"),
        (["stages.sample.models=[/no/such/model]"], "can't load /no/such/model"),
        (["stages.reward-model.model=/no/such/model"], "can't load /no/such/model"),
    ],
)
def test_what_does_not_fit_the_model_is_named_before_a_teacher_starts(refusal, model, changes, message):
    assert message in refusal("quick", *(f"--set={change}" for change in [f"model={model}", *changes]))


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
    assert "Name a new folder inside it" in refusal("quick", out=".")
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
