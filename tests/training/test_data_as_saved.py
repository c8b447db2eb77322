"""Data as exports, spreadsheets and other tools leave it."""

import json
import tracemalloc

import pytest

from sayable.errors import SayableError
from sayable_training.data import load_examples, write_examples
from tests.training.test_data import agent, jsonl, said, user

HOW, WHY = ([user("How?")], "So."), ([user("Why?")], "Thus.")
CALL = [HOW, ([user("How?"), agent("So."), user("Why?")], "Thus.")]
TURNS = [user("How?"), agent("So."), user("Why?"), agent("Thus.")]


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_examples(tmp_path / name)

    return read


def short(value):
    return str(value)[:40]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("columns.json", {"question": ["How?", "Why?"], "answer": ["So.", "Thus."], "tags": ["x"]}),
        ("plural.json", {"prompts": ["How?", "Why?"], "answers": ["So.", "Thus."]}),
        ("pandas.json", {"question": {"0": "How?", "1": "Why?"}, "answer": {"0": "So.", "1": "Thus."}}),
        ("calls.json", {"turns": [{"call_id": number // 2, **turn} for number, turn in enumerate(TURNS)]}),
        ("joined.jsonl", '\ufeff{"prompt": "How?", "answer": "So."}\n\ufeff{"prompt": "Why?", "answer": "Thus."}'),
        ("notepad.jsonl.txt", '{"prompt": "How?", "answer": "So."}\n{"prompt": "Why?", "answer": "Thus."}'),
        ("joined.csv", "\ufeffquestion,answer\nHow?,So.\n\ufeffAnswer,Question\nThus.,Why?\n"),
        ("markdown.csv", "| question | answer |\n|---|:--|\n| How? | So. |\n| Why? | Thus. |\n"),
        ("database.csv", "question,context,answer\nHow?,NULL,So.\nWhy?,\\N,Thus.\n\0\0\0"),
        ("sums.csv", "question,answer,seconds\nHow?,So.,2\nWhy?,Thus.,3\nTotal,,5\n"),
        ("counts.csv", "question,answer,turns,history\nHow?,So.,2,none on file\nWhy?,Thus.,2,[]\n"),
        ("excel.txt", "Question\tAnswer\nHow?\tSo.\nWhy?\tThus.\n"),
        ("names.csv", 'customer,agent,transcript\nAnn,Bo,"User: How?\nAI: So."\nCy,Bo,Caller: Why? Agent: Thus.\n'),
        ("calls.txt", "# Call 1\nUser: How?\nAgent: So.\n\n# Call 2\nDate: today\nUser: Why?\nAgent: Thus.\n"),
    ],
    ids=short,
)
def test_two_questions(read, name, content):
    assert said(read(name, content)) == [HOW, WHY]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("call.txt", "Monday's call\n\nCustomer: How?\nAgent: So.\nCustomer: Why?\nAgent: Thus.\n"),
        ("call.txt", "[00:01] User: How?\n[00:03] Agent: So.\n10:15 PM - User: Why?\nAgent (0:09): Thus."),
        ("call.txt", "**User:** How?\n\n**Model**: So.\n\n**User:** Why?\n\n**Model**: Thus."),
        ("graded.jsonl", {"messages": TURNS, "grades": [{"question": "Polite?", "answer": "Yes"}]}),
        ("mode.csv", "call,role,text,input\n" + "".join(f"1,{t['role']},{t['content']},voice\n" for t in TURNS)),
        (
            "newest_first.csv",
            "call,timestamp,role,text\n"
            + "".join(f"1,2027-01-01 10:00:0{9 - n},{t['role']},{t['content']}\n" for n, t in enumerate(TURNS[::-1])),
        ),
        (
            "durations.csv",
            "call,time,role,text\n" + "".join(f"1,{9 - n},{t['role']},{t['content']}\n" for n, t in enumerate(TURNS)),
        ),
        (
            "exported_twice.csv",
            "call,turn,role,text\n" + "".join(f"1,{n},{t['role']},{t['content']}\n" for n, t in enumerate(TURNS)) * 2,
        ),
    ],
    ids=short,
)
def test_one_call(read, name, content):
    assert said(read(name, content)) == CALL


@pytest.mark.parametrize(
    "row",
    [
        {"instruction": "Why?", "input": "<noinput>", "output": "Thus.", "history": [["How?", "So."]]},
        {"prompt": "Why?", "response": "Thus.", "chat_history": "User: How?\nAI: So."},
        {"context": TURNS[:2], "question": "Why?", "answers": {"text": ["Thus.", "Hence."]}},
        {"messages": TURNS[:3], "response": {"choices": [{"message": agent("Thus.")}]}},
        {"messages": [user("How?"), {**agent("So."), "weight": 0}, *TURNS[2:]]},
        {"prompt": TURNS[:3], "completion": "Thus.", "items": ["a", "b"]},
    ],
    ids=short,
)
def test_one_answer_after_earlier_turns(read, row):
    assert said(read("a.jsonl", row)) == CALL[1:]


@pytest.mark.parametrize("text", ["Prompts:\n1. How?\n2. Why?\n", "- How?\n- Why?", "Caller: How?\nCaller: Why?"])
def test_a_list_of_prompts_loses_its_title_and_markers(read, text):
    assert [example.question for example in read("a.txt", text)] == ["How?", "Why?"]


def test_prompts_that_only_look_like_something_else_stay_as_they_are(read):
    prompts = ["Hello, question, how do I pay?", "AI: what is it?", "2. World War, when was it?"]
    assert [example.question for example in read("a.txt", "\n".join(prompts))] == prompts


def test_a_heading_in_a_reply_is_no_speaker_and_no_new_call(read):
    reply = "It is this one.\nModel: X2\nNote: it is hot.\n\nCall 911 if it burns."
    assert said(read("a.txt", f"User: How?\nAgent: {reply}")) == [([user("How?")], reply)]


def test_sides_that_are_whole_transcripts_keep_only_their_last_turn(read):
    sides = {side: f"\n\nHuman: How?\n\nAssistant: {text}" for side, text in (("chosen", "So."), ("rejected", "No."))}
    [pair] = read("a.jsonl", sides)
    assert (pair.prompt, pair.chosen, pair.rejected) == ([user("How?")], "So.", "No.")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "Q: How?\nA: So.\n", "questions with answers"),
        ("a.txt", "Customer: How?\nAnn: So.\n", "unknown speaker 'Ann'"),
        ("a.txt", "User: How?\nAgent: So.\nSupervisor: No.\n", "turn 3: unknown speaker 'Supervisor'"),
        ("a.csv", "user,agent,message,response\nAnn,Bo,How?,So.\n", "line 2: either `user` or `message`"),
        ("a.csv", "text,intent\nHow do I pay?,question\nToo slow.,complaint\n", "no header with known columns"),
        ("a.csv", "question,answer,Answer_\nHow?,So.,No.\n", "two columns are named `answer`"),
        ("a.csv", "question,answer\nHow?,#NAME?\n", "line 2: `answer`: a spreadsheet took a text for a formula"),
        ("a.csv", "call_id,speaker,text\n1.23E+15,user,How?\n", "line 2: a spreadsheet rounded the id"),
        ("a.csv", "turn,role,text\n1,user,How?\n2,ai,So.\n1,user,Why?\n", "turn 1 twice"),
        ("a.csv", "turn,role,text\n2,ai,So.\n1,user,How?\n,user,Why?\n", "out of order, and one has no number"),
        ("a.csv", "prompt,chosen,rejected\n,So.,No.\n", "line 2: the prompt is empty"),
        ("a.json", {"train": [{"prompt": "How?"}], "test": [{"prompt": "Why?"}]}, "both `train` and `test`"),
        ("a.json", {"question": ["How?", "Why?"], "answer": ["So."]}, "differ in length: 2 and 1"),
        ("a.json", {"messages": TURNS, "question": "Polite?", "answer": "Yes"}, "both a transcript and a question"),
        ("a.jsonl", '{"prompt": "Ho\n{"prompt": "Why?"}', "line 1: .* cut short"),
    ],
    ids=short,
)
def test_what_is_ambiguous_or_lost_is_named(read, name, content, cause):
    with pytest.raises(SayableError, match=cause):
        read(name, content)


def test_a_folder_gives_its_transcripts_and_not_its_notes(tmp_path):
    (tmp_path / "old.json").mkdir()
    (tmp_path / "calls.xlsx").write_bytes(b"PK")
    with pytest.raises(SayableError, match="holds no file that ends in"):
        load_examples(tmp_path)
    (tmp_path / "a.TXT").write_text("User: How?\nAgent: So.\n")
    (tmp_path / "b.csv").write_text("question,answer\nWhy?,Thus.\n")
    (tmp_path / "notes.txt").write_text("Exported in May.\n")
    assert said(load_examples(tmp_path)) == [HOW, WHY]


@pytest.mark.parametrize(("ending", "tail"), [("\n", ""), ("\r", "\r"), ("\r\n", '\r\n{"prompt": "Wh')])
def test_an_edited_capture_keeps_every_whole_row(read, ending, tail):
    rows = [json.dumps({"capture_format": 1, "prompt": prompt, "completion": reply}) for prompt, reply in (HOW, WHY)]
    assert said(read(f"capture-{'1' * 16}-a.jsonl", ending.join(rows) + tail)) == [HOW, WHY]


def test_odd_labels_are_read_and_written(read, tmp_path):
    examples = read("a.jsonl", jsonl({"call_id": "c\ud83d", "turn": "9" * 5000, **user("How?")}))
    write_examples(examples, tmp_path / "copy.jsonl")
    assert [example.conversation for example in load_examples(tmp_path / "copy.jsonl")] == ["c"]


def test_a_long_call_takes_memory_in_step_with_its_length(read):
    def load(exchanges):
        turns = [turn for number in range(exchanges) for turn in (user(f"How {number}?"), agent("So."))]
        tracemalloc.start()
        examples = read("a.jsonl", {"system": "Be kind.", "messages": turns})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return examples, peak

    (_, small), (examples, large) = load(250), load(1000)
    assert large < 6 * small
    assert [turn["content"] for turn in examples[-1].prompt[:2]] == ["Be kind.", "How 899?"]
    assert (len(examples), examples[-1].question) == (1000, "How 999?")
