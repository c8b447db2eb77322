"""The bundled recipes from end to end, on users' kinds of data, and their adapters in a real engine."""

import json
import re

import pytest

import sayable
from sayable.cli import main
from sayable_training.data import load_examples
from tests.support.chat_server import chat_server
from tests.support.servers import SMALL_MODEL

pytestmark = pytest.mark.slow

LISTED = "To reset it:\n1. Unplug the router\n2. Wait 30 seconds\n3. Plug it back in"
SPOKEN = "To reset it, first unplug the router. Then wait 30 seconds. Finally, plug it back in."
QUESTIONS = [f"How do I reset the router in room {number}?" for number in range(20)]


@pytest.fixture
def train(model, tmp_path):
    def run(recipe, rows, *changes):
        settings = [f"model={model}", "report.prompts=0", *changes]
        if rows:
            (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
            settings.append(f"data={tmp_path / 'rows.jsonl'}")
        with chat_server(lambda request: SPOKEN) as teacher:
            settings.append(f"teacher={teacher.url}")
            arguments = ["train", recipe, "--out", str(tmp_path / "out"), "--keep-work"]
            assert main([*arguments, *(f"--set={setting}" for setting in settings)]) == 0
        asked = [request["messages"][-1]["content"] for request in teacher.requests]
        return [text for text in asked if text != "Hello."]  # That only checks the connection.

    return run


def stage_examples(tmp_path, stage):
    (path,) = tmp_path.glob(f"out.partial/{stage}-*/examples.jsonl")
    return load_examples(path)


def test_voice_turns_bare_prompts_into_an_adapter_and_a_report(train, tmp_path, capsys):
    small = ["sft.max_examples=8", "grpo.max_steps=1", "grpo.max_tokens=8", "held_out=2"]
    report = ["report={prompts: 2, checks: 1, each_stage: true, prompted_base: false}"]
    asked = train("voice", [{"prompt": question} for question in QUESTIONS], *small, *report)
    out = tmp_path / "out"
    results = json.loads((out / "report.json").read_text())
    held_out = {exchange["prompt"][-1]["content"] for exchange in results["exchanges"] if not exchange["check"]}
    assert sorted([*asked, *held_out]) == sorted(QUESTIONS)
    assert list(results["results"]) == ["base", "after sft", "adapter"]
    assert (out / "report.html").exists()
    card = (out / "README.md").read_text()
    assert re.search(r"\| sft .* examples 16,", card)  # eight of the user's, and eight bundled
    assert "Don't push" in card
    assert "adapters push" not in capsys.readouterr().err


def test_quick_needs_no_teacher_for_the_bundled_data(train):
    assert train("quick", None, "sft.max_steps=1") == []


def test_a_teachers_answer_is_imitated_and_the_datas_own_stays_the_reference(train, tmp_path):
    train("quick", [{"question": question, "answer": LISTED} for question in QUESTIONS], "sft.max_steps=1")
    assert {(e.completion, e.chosen) for e in stage_examples(tmp_path, "answer")} == {(LISTED, SPOKEN)}


def test_paper_trains_on_the_rewritten_list_turns_only(train, tmp_path):
    rows = [{"question": q, "answer": LISTED if n % 2 else "Sure."} for n, q in enumerate(QUESTIONS)]
    asked = train("paper", rows, "held_out=0", "grpo.max_steps=1", "grpo.max_tokens=8")
    assert not any("room" in text for text in asked)
    assert [(e.chosen, e.rejected) for e in stage_examples(tmp_path, "rewrite")] == [(SPOKEN, LISTED)] * 10


def test_dpo_pairs_spoken_replies_with_the_models_own_bad_ones(train, tmp_path, monkeypatch):
    def own_replies(examples, job, max_tokens):
        return [type(e)(e.prompt, LISTED if "room 1" in e.question else SPOKEN) for e in examples]

    monkeypatch.setattr("sayable_training.stages.contrast.own_replies", own_replies)
    train("dpo", [{"prompt": question} for question in QUESTIONS], "held_out=0")
    pairs = [(e.chosen, e.rejected) for e in stage_examples(tmp_path, "contrast") if e.rejected]
    assert pairs == [(SPOKEN, LISTED)] * 11


def test_a_trained_adapter_takes_the_lists_out_of_real_vllm(vllm_server, tmp_path):
    changes = [f"model={SMALL_MODEL}", "sft.max_examples=64", "sft.batch_size=4", "sft.learning_rate=2e-3"]
    changes.append("report.prompts=0")
    assert main(["train", "quick", "--out", str(tmp_path / "out"), *(f"--set={change}" for change in changes)]) == 0
    pushed = vllm_server.adapters("push", "trained", str(tmp_path / "out"))
    assert pushed.returncode == 0, pushed.stderr

    def lists(model):
        replies = [
            vllm_server.openai.chat.completions.create(
                model=model,
                messages=[{"role": "user", "content": f"Give me some tips for {subject}."}],
                temperature=0,
                max_tokens=100,
                extra_headers={"X-Sayable-Repair": "off"},
            )
            for subject in ("a job interview", "keeping goldfish", "learning to ski")
        ]
        return sum(sayable.score(reply.choices[0].message.content).has_list for reply in replies)

    try:
        assert lists("trained") == 0 < lists(SMALL_MODEL)
    finally:
        vllm_server.adapters("remove", "trained")
