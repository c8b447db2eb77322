"""`sayable pairs minimal`, and the `minimal-pairs` recipe on a tiny model."""

import json
from pathlib import Path

import pytest

from sayable.cli import main
from sayable.grammar import load_parser
from sayable_training.data import load_examples
from sayable_training.minimal.rules import RULES, politeness
from sayable_training.pipeline.recipe import load_recipe
from tests.support.chat_server import chat_server
from tests.support.parsing import needs_parser

pytestmark = needs_parser

STATEMENT = "The court reviews each application within ten days of the first hearing."
COMMAND = "Send the signed form to our office before the end of May."


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(rows):
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def pairs(rows, *flags):
    write(rows)
    return main(["pairs", "minimal", "in.jsonl", "--out", "out.jsonl", *flags])


def read(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_a_completion_supplies_the_sentence_for_each_rule(capsys):
    reply = f"Sure!\n\n1. {COMMAND}\n2. Wait.\n\n{STATEMENT}"
    assert pairs([{"prompt": "What now?", "completion": reply}], "--teacher", "never/loaded") == 0
    assert [row["rule"] for row in read()] == list(RULES)
    assert read()[3]["prompt"] == [{"role": "user", "content": "What now?"}]
    assert [(pair.rule, pair.chosen, pair.rejected) for pair in load_examples("out.jsonl")][3] == (
        "politeness",
        f"Please s{COMMAND[1:]}",
        COMMAND,
    )
    assert "100.0%" in capsys.readouterr().out


def test_bad_rows_and_skips_are_counted_with_their_reasons(capsys):
    replies = [
        "",
        "  ",
        "...",
        STATEMENT * 5000,
        "Das Gericht prüft jeden Antrag und sendet ihn an die Behörde zurück.",
    ]
    replies += [STATEMENT, "The two issues were the fee and the delay in the hearing."]
    rows = [{"prompt": "Why?", "completion": reply} for reply in replies] + [{"prompt": ""}, {}]
    assert pairs(rows, "--rules", "voice", "--dropped", "dropped.jsonl", "--teacher", "never/loaded") == 0
    summary = " ".join(capsys.readouterr().out.split())
    assert "| voice | 2 | 1 | 0 | 1 | 1 | 100.0% |" in summary
    for line in ("5 empty", "1 very long", "1 not English", "1 can't take it: the verb is a copula"):
        assert line in summary
    assert read("dropped.jsonl")[-1]["reason"] == "the verb is a copula"


def test_the_teacher_is_told_what_failed_and_gets_three_retries(capsys):
    def reply(request):
        asked = request["messages"][-1]["content"]
        is_due = "Easy" in asked or ("Hard" in asked and "failed: the verb is a copula" in asked)
        return STATEMENT if is_due else "The two issues were the fee and the delay in the hearing."

    with chat_server(reply) as teacher:
        assert pairs(["Easy?", "Hard?", "Hopeless?"], "--rules", "voice", "--teacher", teacher.url) == 0
    assert [row["prompt"][0]["content"] for row in read()] == ["Easy?", "Hard?"]
    assert sum("Hopeless" in request["messages"][-1]["content"] for request in teacher.requests) == 4
    assert "| voice | 3 | 2 | 66.7% | 33.3% |" in " ".join(capsys.readouterr().out.split())


def test_a_copy_of_a_rule_is_a_rule_of_ones_own(tmp_path, monkeypatch):
    source = Path(politeness.__file__).read_text()
    Path("my_rule.py").write_text(
        source.replace('"politeness"', '"kindly"').replace('.text, "please"', '.text, "kindly"')
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert pairs([{"prompt": "How?", "completion": COMMAND}], "--rules", "my_rule:RULE") == 0
    assert [(row["rule"], row["chosen"][0]["content"]) for row in read()] == [("kindly", f"Kindly s{COMMAND[1:]}")]


def test_a_slip_in_ones_own_rule_is_named(tmp_path, monkeypatch, capsys):
    Path("slip.py").write_text("def (:")
    monkeypatch.syspath_prepend(tmp_path)
    assert pairs([{"prompt": "How?", "completion": COMMAND}], "--rules", "slip:RULE") == 1
    assert "slip.py, line 1" in capsys.readouterr().err


def test_mistakes_name_their_remedy(monkeypatch, capsys):
    rows = [{"prompt": "How?", "completion": "Yes."}]
    assert [pairs(rows, "--rules", "mood"), pairs(rows)] == [1, 1]
    monkeypatch.setenv("SAYABLE_SPACY_MODEL", "not_installed")
    load_parser.cache_clear()
    assert [pairs(rows), main(["train", "minimal-pairs", "--out", "out"])] == [1, 1]
    errors = capsys.readouterr().err
    assert "Use pronoun, voice, tense" in errors
    assert "no row gave a pair" in errors
    assert errors.count("python -m spacy download en_core_web_sm") == 2
    assert not Path("out.jsonl").exists()


def test_the_legal_questions_are_no_part_of_the_training_set():
    legal = {example.question for example in load_examples("bundled:legal")}
    assert len(legal) == 80
    assert not legal & {example.question for example in load_examples("bundled")}


def test_weights_set_each_rules_share_of_the_pairs():
    assert pairs([{"prompt": f"Why {n}?", "completion": STATEMENT} for n in range(6)], "--rules", "voice,tense") == 0
    stage = load_recipe("minimal-pairs", ["dpo.weights.voice=3"]).stages["dpo"]
    assert [pair.rule for pair in stage.mix(load_examples("out.jsonl"))] == ["voice"] * 9 + ["tense"] * 3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["dpo.weights.mood=2"], "names mood, but the rules are"),
        (["minimal.rules=voice", "dpo.ablation=true"], "two or more"),
        (["minimal=false"], "Put a `minimal` stage before it"),
    ],
)
def test_a_wrong_recipe_stops_before_any_work(changes, cause, capsys):
    assert main(["train", "minimal-pairs", "--out", "out", *(f"--set={change}" for change in changes)]) == 1
    assert cause in capsys.readouterr().err


def train(model, out, *changes):
    write(
        {"prompt": f"Case {n}?", "completion": f"The bank checks the form within {n} days of your call."}
        for n in range(2, 26)
    )
    settings = [f"model={model}", "data=in.jsonl", "held_out=4", "minimal.rules=voice,adverb", "dpo.batch_size=4"]
    settings += ["dpo.check_steps=2", "report.prompts=0", *changes]
    assert main(["train", "minimal-pairs", "--out", out, *(f"--set={setting}" for setting in settings)]) == 0
    return json.loads(Path(out, "stages/dpo/results.json").read_text())["runs"]


@pytest.mark.slow
def test_one_command_gives_the_baseline_the_ablation_and_each_rules_figures(model):
    report = ("report.prompts=2", "report.checks=0")
    runs = train(model, "out", "dpo.ablation=true", "dpo.learning_rate=0.01", "dpo.max_steps=6", *report)
    assert list(runs) == ["DPO", "SFT baseline", "without voice", "without adverb"]
    rules = {name: run["rules"] for name, run in runs.items()}
    assert (rules["DPO"]["all"]["pairs"], rules["DPO"]["all"]["accuracy"]) == (8, 1)
    assert rules["without voice"]["voice"]["margin"] < rules["without adverb"]["voice"]["margin"]
    assert "without voice" in Path("out/README.md").read_text()
    assert list(json.loads(Path("out/report.json").read_text())["results"]) == ["base", "SFT baseline", "adapter"]


@pytest.mark.slow
def test_it_goes_on_from_an_adapter_and_stops_when_nothing_is_gained(model):
    train(model, "first", "dpo.learning_rate=0.01", "dpo.max_steps=2", "dpo.baseline=false")
    runs = train(model, "second", "adapter=first", "dpo.learning_rate=1e-9")
    assert runs["DPO"]["steps"] == runs["SFT baseline"]["steps"] == 6  # the first check, and two with no gain
    assert runs["DPO"]["rules"]["all"]["margin"] == pytest.approx(0, abs=0.02)  # measured from the first adapter
