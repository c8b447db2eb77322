import json
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayable.cli import main
from sayable_training.data import Example, load_examples
from sayable_training.pairs.keeping import answer_fault, rewrite_fault
from sayable_training.pairs.numbers import missing_numbers
from sayable_training.responders import Answer
from tests.support.chat_server import chat_server, dead_url
from tests.support.servers import eventually

LISTED = (
    "To replace a lost card:\n\n1. Freeze the card in the app.\n\n2. Pay the $15 fee.\n\n"
    "3. Confirm your postal address.\n\n4. Never share your PIN.\n\nThe new card arrives in seven days."
)
SPOKEN = (
    "To replace a lost card, first freeze the card in the app. Then pay the $15 fee and confirm your postal address. "
    "Never share your PIN. The new card arrives in seven days."
)
QUESTION = [{"role": "user", "content": "I lost my card. My secret word is marzipan."}]


@pytest.mark.parametrize(
    ("text", "other", "missing"),
    [
        ("Wait 24 hours.", "Wait twenty-four hours.", []),
        ("It is $1,200.50.", "It is 1200.5 dollars.", []),
        ("A three-day pass for 2 million people.", "A 3 day pass for two million people.", []),
        ("About 2,000,000 people.", "About 2 million people.", []),
        ("Dial 911 on March 3rd.", "Dial nine one one on March third.", []),
        ("Open 9:00 to 5:30.", "Open from 9 to 5:30.", []),
        ("First, pick one. Second, go.", "Pick a thing and go.", []),
        ("Wait 24 hours.", "Wait 42 hours.", [24]),
        ("Wait three days.", "Wait five days.", [3]),
        ("Add 1.5 cups.", "Add 15 cups.", [1.5]),
        ("It costs 2 million.", "It costs 2 billion.", [2_000_000]),
    ],
)
def test_numbers_are_compared_by_value(text, other, missing):
    assert sorted(missing_numbers(text, other)) == missing


NUMBER_PARTS = [
    "1",
    "20",
    "000",
    "٣",
    "one",
    "five",
    "twenty",
    "million",
    "third",
    "point",
    " ",
    " ",
    ",",
    ".",
    "-",
    ":",
]


@given(st.lists(st.sampled_from(NUMBER_PARTS)).map("".join) | st.text())
def test_a_text_never_misses_its_own_numbers(text):
    assert not missing_numbers(text, text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rewrite", "fault"),
    [
        (SPOKEN, None),
        (SPOKEN.replace("$15", "fifteen dollar").replace("seven", "7"), None),
        ("There are four steps. " + SPOKEN, None),
        ("", "empty"),
        (LISTED, "has a list"),
        ("1. Freeze the card. 2. Pay the $15 fee. 3. Wait seven days.", "has a list"),
        (SPOKEN.replace("Never", "**Never**"), "has markup"),
        ("Here is the rewritten text. " + SPOKEN, "talks about its task"),
        (SPOKEN.replace("$15", "$50"), "lost a number"),
        (SPOKEN + " Call 555 0100.", "added a number"),
        (SPOKEN.replace("Never share", "Share"), "lost a warning"),
        (SPOKEN.replace(" and confirm your postal address", ""), "lost a point"),
        (SPOKEN.replace("first freeze the card in the app. Then ", ""), "lost a point"),
        (SPOKEN.replace("To replace a lost card, first", "First"), None),
        (" ".join([SPOKEN] * 3), "much longer"),
        (
            "Penguins freeze, never share fish, confirm postal birds, and swim 15 miles in seven days.",
            "changed the meaning",
        ),
    ],
)
def test_a_rewrite_is_kept_only_if_it_says_the_same(rewrite, fault):
    assert rewrite_fault(Example(QUESTION, LISTED), Answer(rewrite, False)) == fault


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reference", "answer", "fault"),
    [
        (None, Answer(SPOKEN, False), None),
        (LISTED, Answer(SPOKEN, False), None),
        ("7", Answer("It should be with you in 7 days.", False), None),
        (None, Answer(SPOKEN, True), "cut off"),
        (None, Answer(SPOKEN * 4, False), "too long"),
        (LISTED, Answer("Penguins swim well.", False), "far from the reference"),
    ],
)
def test_an_answer_is_kept_only_if_it_can_be_spoken(reference, answer, fault):
    assert answer_fault(Example(QUESTION, reference), answer) == fault


@pytest.fixture
def calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replies = [LISTED, LISTED.replace("$15", "$20"), "You are welcome."]
    rows = [{"messages": [*QUESTION, {"role": "assistant", "content": reply}]} for reply in replies]
    (tmp_path / "calls.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path


def pairs(kind, teacher, *flags, source="calls.jsonl"):
    return main(["pairs", kind, source, "--out", "out.jsonl", "--teacher", teacher, *flags])


@pytest.mark.slow
def test_rewrite_makes_pairs_and_counts_what_it_drops(calls, capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-service")
    with chat_server(lambda request: SPOKEN) as server:
        assert pairs("rewrite", server.url, "--dropped", "dropped.jsonl") == 0
    (pair,) = load_examples("out.jsonl")
    assert (pair.prompt, pair.chosen, pair.rejected, pair.completion) == (QUESTION, SPOKEN, LISTED, None)
    assert capsys.readouterr().out == "Kept 1 of 2 (50%), 1 at the first try.\n     1 dropped: lost a number\n"
    assert json.loads((calls / "dropped.jsonl").read_text())["reason"] == "lost a number"
    assert sorted(file.name for file in calls.iterdir()) == ["calls.jsonl", "dropped.jsonl", "out.jsonl"]
    for request in server.requests:
        assert "marzipan" not in str(request["messages"])
        assert "another-service" not in str(request["headers"])
        assert request["path"] == "/v1/chat/completions"


@pytest.mark.slow
def test_a_dropped_rewrite_gets_a_second_try(calls, capsys):
    with chat_server(lambda request: SPOKEN if request["temperature"] else LISTED) as server:
        assert pairs("rewrite", server.url) == 0
    assert "Kept 1 of 2 (50%), 0 at the first try." in capsys.readouterr().out


@pytest.mark.slow
def test_a_student_supplies_the_lists_for_bare_prompts(calls, capsys):
    (calls / "prompts.txt").write_text("I lost my card.\n")
    replies = {"small": (LISTED + "\n5. And th", "length"), "big": SPOKEN}
    with chat_server(lambda request: replies[request["model"]], models=replies) as server:
        assert pairs("rewrite", f"{server.url}/v1/#big", source="prompts.txt") == 1
        assert "--student" in capsys.readouterr().err
        assert pairs("rewrite", f"{server.url}/v1/#big", "--student", server.url, source="prompts.txt") == 0
    assert [(pair.chosen, pair.rejected) for pair in load_examples("out.jsonl")] == [(SPOKEN, LISTED)]


def test_answers_keep_the_prompt_without_the_teachers_guidance(calls, monkeypatch):
    monkeypatch.setenv("SAYABLE_TEACHER_API_KEY", "right\r")  # from a file that Windows saved
    (calls / "prompts.jsonl").write_text(json.dumps({"system": "You work at a bank.", "prompt": "I lost my card."}))
    with chat_server(lambda request: SPOKEN) as server:
        assert pairs("answer", server.url, "--guidance", "Be brief.", source="prompts.jsonl") == 0
    (example,) = load_examples("out.jsonl")
    assert (example.prompt[0]["content"], example.completion) == ("You work at a bank.", SPOKEN)
    assert server.requests[-1]["messages"][0]["content"] == "You work at a bank.\n\nBe brief."
    assert server.requests[-1]["headers"]["authorization"] == "Bearer right"


def test_a_killed_run_resumes_without_asking_twice(calls):
    (calls / "prompts.txt").write_text("".join(f"Question {number}?\n" for number in range(10, 50)))
    killed = threading.Event()

    def reply(request):
        if request["messages"][-1]["content"] >= "Question 30":
            killed.wait(30)
        return SPOKEN

    with chat_server(reply) as server:
        command = ["pairs", "answer", "prompts.txt", "--out", "out.jsonl", "--teacher", server.url]
        with subprocess.Popen([sys.executable, "-m", "sayable", *command]) as process:
            journal = calls / ".out.jsonl.progress"
            try:
                eventually(lambda: journal.exists() and journal.read_bytes().count(b"To replace a lost card") >= 20)
                eventually(lambda: len(server.requests) == 37 and not list(calls.glob(".*-journal")))
            finally:
                process.kill()
        killed.set()
        assert not (calls / "out.jsonl").exists()
        server.requests.clear()
        assert main(command) == 0
    asked = sorted(request["messages"][-1]["content"] for request in server.requests[1:])
    assert asked == [f"Question {number}?" for number in range(30, 50)]
    assert len(load_examples("out.jsonl")) == 40


def test_a_busy_teacher_is_asked_again(calls):
    (calls / "prompts.txt").write_text("I lost my card.\n")
    replies = iter(["Hello.", 429, 503, 500, SPOKEN])
    with chat_server(lambda request: next(replies)) as server:
        assert pairs("answer", server.url, source="prompts.txt") == 0


def test_one_refused_prompt_does_not_stop_the_job(calls, capsys):
    (calls / "prompts.txt").write_text("I lost my card.\nAn endless prompt.\n")
    with chat_server(lambda request: 400 if "endless" in str(request) else SPOKEN) as server:
        assert pairs("answer", server.url, source="prompts.txt") == 0
    output = capsys.readouterr()
    assert "1 dropped: empty" in output.out
    assert "refused a prompt" in output.err


@pytest.mark.parametrize(
    ("reply", "suffix", "cause"),
    [
        (401, "", "SAYABLE_TEACHER_API_KEY"),
        ("Hi", "#huge", "answered 404: no model is called huge"),
        ({"page": "Welcome"}, "", "doesn't answer as OpenAI's chat API does"),
        ("Hi", "?key=secret", "must look like"),
        (LISTED, "", "none of the teacher's replies can be used"),
    ],
)
def test_a_faulty_teacher_is_explained_and_leaves_no_file(calls, capsys, reply, suffix, cause):
    with chat_server(lambda request: reply) as server:
        assert pairs("rewrite", server.url + suffix) == 1
    assert cause in capsys.readouterr().err
    assert [file.name for file in calls.iterdir()] == ["calls.jsonl"]


def test_an_unreachable_teacher_is_named(calls, capsys):
    with dead_url() as url:
        assert pairs("rewrite", url) == 1
    assert f"can't reach {url}/v1" in capsys.readouterr().err


def test_no_file_is_replaced_unasked(calls, capsys):
    (calls / "out.jsonl").write_text('"Mine"')
    assert pairs("rewrite", "unused") == 1
    assert "--force" in capsys.readouterr().err
    assert pairs("rewrite", "unused", "--force", source="out.jsonl") == 1
    assert (calls / "out.jsonl").read_text() == '"Mine"'


@pytest.mark.parametrize(
    ("flags", "key", "cause"),
    [
        (["--dropped", "dropped.csv"], "", "end the name of dropped.csv with .jsonl"),
        (["--dropped", "calls.jsonl/dropped.jsonl"], "", "can't write calls.jsonl/dropped.jsonl"),
        (["--teacher", "localhost:8000/v1"], "", "Start its URL with http://"),
        (["--student", "{url}", "--teacher", "./no/such/model"], "", "can't load ./no/such/model"),
        ([], "secret\nkey", "SAYABLE_TEACHER_API_KEY holds a line break"),
    ],
)
def test_a_slip_is_reported_before_any_model_works(calls, capsys, monkeypatch, flags, key, cause):
    monkeypatch.setenv("SAYABLE_TEACHER_API_KEY", key)
    with chat_server(lambda request: SPOKEN) as server:
        assert pairs("rewrite", server.url, *(flag.format(url=server.url) for flag in flags)) == 1
    error = capsys.readouterr().err
    assert cause in error
    assert "secret" not in error
    assert (server.requests, [file.name for file in calls.iterdir()]) == ([], ["calls.jsonl"])
