import csv
import io
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayable.errors import SayableError
from sayable_training.data import Example, load_examples, split, with_lists, write_examples

Q, A = "How do I pay?", "Two ways:\n1. By card, online\n2. By post"


def message(role, content):
    return {"role": role, "content": content}


def user(content):
    return message("user", content)


def agent(content):
    return message("assistant", content)


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")

    def read(content, name="rows.jsonl"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_examples(folder / name)

    return read


def said(examples):
    return [(example.prompt, example.completion) for example in examples]


@pytest.mark.parametrize(
    "rows",
    [
        [{"messages": [user(Q), agent(A)]}],
        [{"messages": [user([{"type": "text", "text": Q}]), agent([{"type": "output_text", "text": A}])]}],
        [{"messages": [user(Q)], "reference": A, "model": "big", "user": "u-17"}],
        [[user(Q), agent(A)]],
        [{"turns": [{"speaker": "Customer", "text": Q}, {"speaker": "AGENT", "text": A}]}],
        [{"turns": [{"user": Q, "agent": A}]}],
        [{"conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": A}]}],
        [{"transcript": f"User: {Q}\nAI: {A}"}],
        [{"items": [{"type": "message", **user([Q])}, {"type": "agent_handoff"}, {"type": "message", **agent([A])}]}],
        [{"call_id": 1, "speaker": "user", "text": Q}, {"call_id": 1, "speaker": "agent", "text": A}],
        [{"id": 1, **user(Q)}, {"id": 1, **agent(A)}],
        [user(Q), agent(A)],
        [{"user": Q, "agent": A}],
        [{"instruction": Q, "context": "", "response": A}],
        [{"instruction": Q, "input": None, "output": A}],
        [{"Question": Q, "Answer": A}],
        [{"prompt": Q, "completion": A}],
        [{"prompt": [user(Q)], "completion": [agent(A)]}],
        [{"prompt": Q, "reference": A}],
        [{"data": [{"question": Q, "answer": A}], "version": 2}],
    ],
)
def test_every_shape_gives_the_same_example(read, rows):
    assert said(read(jsonl(*rows))) == [([user(Q)], A)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", jsonl({"prompt": Q})),
        ("a.jsonl", jsonl({"messages": [user(Q)], "reference": None})),
        ("a.jsonl", '{"prompt": "How do I pay?", "answer": NaN}'),
        ("a.jsonl", jsonl({"prompt": Q, "completion": "Never.", "label": False})),
        ("a.json", json.dumps([Q])),
        ("a.json", json.dumps({"prompts": [Q]})),
        ("a.csv", f"Prompt\n{Q}\n"),
        ("a.txt", f"\n{Q}\n\n"),
    ],
)
def test_prompts_alone(read, name, content):
    assert said(read(content, name)) == [([user(Q)], None)]


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": Q, "chosen": "By card.", "rejected": A},
        {"prompt": [user(Q)], "chosen": [agent("By card.")], "rejected": [agent(A)]},
        {"prompt": Q, "chosen": [user(Q), agent("By card.")], "rejected": [user(Q), agent(A)]},
        {"chosen": [user(Q), agent("By card.")], "rejected": [user(Q), agent(A)]},
        {"messages": [user(Q), agent("By card.")], "chosen": "By card.", "rejected": A},
        {"messages": [user(Q)], "chosen": [agent("By card.")], "rejected": [agent(A)]},
    ],
)
def test_pairs(read, row):
    (pair,) = read(jsonl(row))
    assert (pair.prompt, pair.chosen, pair.rejected, pair.reference) == ([user(Q)], "By card.", A, "By card.")


def test_dollys_context_joins_the_question(read):
    (example,) = read(jsonl({"instruction": "Who?", "context": "Ann won.", "response": 7, "category": "Closed_QA"}))
    assert (example.question, example.completion, example.category) == ("Who?\n\nAnn won.", "7", "closed_qa")


def test_a_call_with_tools_becomes_turns_that_alternate(read):
    call = [
        message("developer", "Be brief."),
        agent("Hello!"),
        user("My balance"),
        user("please"),
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": {"name": "balance"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "12 dollars"},
        agent("It is 12 dollars."),
        user(Q),
        message("system", "The caller is verified."),
        agent(A),
    ]
    first, second = read(jsonl({"messages": call}))
    opening = [agent("Hello!"), user("My balance\nplease\n(Tool result: 12 dollars)")]
    assert said([first, second]) == [
        ([message("system", "Be brief."), *opening], "It is 12 dollars."),
        ([message("system", "Be brief.\nThe caller is verified."), *opening, agent("It is 12 dollars."), user(Q)], A),
    ]
    assert first.conversation == second.conversation
    assert with_lists([first, second]) == [second]


def test_rows_of_interleaved_calls_are_put_in_order(read):
    table = "Call SID,Turn,Speaker,Text\na,10,agent,Bye\nb,1,user,Hi\na,2,user,Thanks\nb,2.0,agent,Hello\n"
    examples = read(table, "calls.csv")
    assert said(examples) == [([user("Thanks")], "Bye"), ([user("Hi")], "Hello")]
    assert [example.conversation for example in examples] == ["a", "b"]


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_a_cell_can_hold_a_transcript(read, write):
    table = io.StringIO()
    csv.writer(table).writerows([["messages"], [write([user(Q), agent(A)])]])
    assert said(read(table.getvalue(), "a.csv")) == [([user(Q)], A)]


@pytest.mark.parametrize("reply", ['[{"city": "Oslo"}]', '[{"role": "admin", "name": "Ann"}]'])
def test_a_reply_that_is_json_stays_text(read, reply):
    assert read(jsonl({"prompt": Q, "completion": reply}))[0].completion == reply


def test_debris_is_removed(read):
    assert read(jsonl({"prompt": "\x1b[32mCafe\u0301\xa0now\x1b[0m\x00 \ud83d"}))[0].question == "Café now"


def test_one_column_needs_no_quotes(read):
    examples = read('```csv\nprompt\nRice, or pasta?\n"Tea, or not?"\n```\n', "a.csv")
    assert [example.question for example in examples] == ["Rice, or pasta?", "Tea, or not?"]


GOOD = jsonl({"prompt": Q})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", GOOD + '\n{"prompt": "Hi"\n' + GOOD, "line 3: not valid JSON: the row ends"),
        ("a.jsonl", GOOD + '{"prompt": "Hi\n' + GOOD, "line 2: not valid JSON"),
        ("a.jsonl", GOOD + '{"prompt": "Hi",}', "line 2: not valid JSON: a comma"),
        ("a.jsonl", GOOD + "[" * 100_000, "line 2: the JSON is nested too deeply"),
        ("a.jsonl", GOOD + '{"title": "Hi"}', "line 2: no `prompt`.*has `title`"),
        ("a.jsonl", GOOD + '{"prompt": " "}', "line 2: the prompt is empty"),
        ("a.jsonl", GOOD + '{"prompt": {"a": 1}}', "line 2: .*expected text"),
        ("a.jsonl", GOOD + "7", "line 2: a row must be"),
        ("a.jsonl", GOOD + '{"messages": []}', "line 2: the transcript must be"),
        ("a.jsonl", jsonl({"messages": [user(Q), message("wizard", A)]}), "line 1: turn 2: unknown speaker 'wizard'"),
        ("a.jsonl", jsonl({"messages": [user([{"type": "image_url"}])]}), "line 1: turn 1: .*'image_url'"),
        ("a.jsonl", jsonl({"prompt": [user(Q), agent(A)]}), "line 1: the prompt must end with"),
        ("a.jsonl", jsonl({"prompt": Q, "chosen": A}), "line 1: a pair needs both"),
        ("a.jsonl", jsonl({"messages": [user(Q), agent(A)] * 1001}), "line 1: a conversation of more than 2000"),
        ("a.json", json.dumps({"rows": [{"prompt": Q}, {"prompt": ""}]}, indent=1), "line 6: the prompt is empty"),
        ("a.csv", 'question,answer\nHi,"two\nlines"\n,Hello\n', "line 4: the prompt is empty"),
        ("a.csv", "question,answer\nHi,yes, please\n", "line 2: 3 cells under a header of 2"),
        ("a.csv", 'question,answer\nHi,"yes\nBye,no\n', "line 2: a quote"),
        ("a.csv", "name,age\nAnn,3\n", "line 1: no header with known columns"),
        ("a.csv", "ticket,speaker,text\n1,user,Hi\n", "line 2: .*needs a `conversation_id`"),
        ("a.csv", "prompt\nOK\nCafé?\n".encode("cp1252"), "line 3: not UTF-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_row_is_named_by_file_line_and_cause(read, name, content, cause):
    with pytest.raises(SayableError, match=f"{name}, {cause}"):
        read(content, name)


def test_bad_rows_are_reported_together(read):
    with pytest.raises(SayableError, match=r"(?s)line 1:.*line 5:.*and 3 more"):
        read("{}\n" * 8)


@pytest.mark.parametrize(
    ("name", "content"), [("a.jsonl", "\n"), ("a.json", "[]"), ("a.csv", "prompt\n"), ("a.csv", "")]
)
def test_an_empty_set_is_refused(read, name, content):
    with pytest.raises(SayableError, match="holds no prompts"):
        read(content, name)


def test_a_missing_file_is_not_taken_for_a_hub_name():
    with pytest.raises(SayableError, match="no such file"):
        load_examples("calls/march.jsonl")


@pytest.mark.parametrize("arguments", [["eval", "--data"], ["pairs", "rewrite", "--out", "out.jsonl"]])
def test_bad_data_is_reported_before_torch_loads(tmp_path, arguments):
    (tmp_path / "bad.jsonl").write_text(GOOD + "{}\n")
    code = "import sys; from sayable.cli import main; print(main(sys.argv[1:]), 'torch' in sys.modules)"
    command = [sys.executable, "-c", code, *arguments, "bad.jsonl"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "1 False\n"
    assert "bad.jsonl, line 2" in result.stderr


def test_a_data_set_loads_through_the_hubs_library(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "set").mkdir()
    (tmp_path / "set/train.jsonl").write_text(jsonl({"instruction": Q, "response": A}))
    (tmp_path / "set/test.jsonl").write_text(jsonl({"instruction": Q, "response": A}, {"instruction": ""}))
    assert said(load_examples(f"hf:{tmp_path}/set")) == [([user(Q)], A)]
    with pytest.raises(SayableError, match="row 2: the prompt is empty"):
        load_examples(f"hf:{tmp_path}/set::test")
    with pytest.raises(SayableError, match=r"can't load the data set.*other"):
        load_examples(f"hf:{tmp_path}/set::other")


def test_the_bundled_set_is_the_default():
    examples = load_examples()
    assert len(examples) > 300
    assert {"advice", "steps", "factual", "support"} <= {example.category for example in examples}


def test_duplicates_go_but_other_answers_and_other_numbers_stay(read):
    rows = [(Q, A), ("how do i  pay", A), (Q, "Cash."), ("Is 1.5 big?", "No."), ("Is 15 big?", "No.")]
    examples = read(jsonl(*({"question": question, "answer": answer} for question, answer in rows)))
    assert [(e.question, e.completion) for e in examples] == [rows[0], *rows[2:]]


def calls(count):
    return [
        Example([user(f"Call {call}, turn {turn}")], conversation=f"c{call}")
        for call in range(count)
        for turn in (1, 2)
    ]


def test_a_split_keeps_conversations_whole_and_stays_put_as_data_grows():
    train, held_out = split(calls(300))
    assert len(train) + len(held_out) == 600
    assert 30 <= len(held_out) <= 100
    assert not {e.conversation for e in train} & {e.conversation for e in held_out}
    larger = split(calls(400)[::-1]).held_out
    assert {e.question for e in held_out} == {e.question for e in larger} & {e.question for e in calls(300)}
    assert len(split(calls(300), 40).held_out) == 40


def test_a_question_that_is_held_out_is_not_trained_on_under_another_system_prompt():
    examples = [
        Example([message("system", f"Shop {number}"), user(f"Question {number % 50}?")], conversation=str(number))
        for number in range(200)
    ]
    train, held_out = split(examples)
    assert train
    assert not {e.question for e in train} & {e.question for e in held_out}


def test_a_log_that_repeats_a_growing_call_is_one_conversation(read):
    def call(topic):
        return [user("Hello"), agent("Hi"), user(f"I need some help with my {topic}"), agent("OK"), user(Q), agent(A)]

    examples = read(jsonl({"messages": call("bill")[:4]}, {"messages": call("bill")}, {"messages": call("card")}))
    assert [example.completion for example in examples] == ["Hi", "OK", A, "OK", A]
    assert examples[1].conversation == examples[2].conversation != examples[4].conversation


def test_both_sides_of_a_small_split_get_something():
    assert all(split(calls(2)))
    with pytest.raises(SayableError, match="fewer than two conversations"):
        split(calls(1))


TEXTS = st.text("ab ,;|\t\"'\n{}[]:é中😀\u2028\\", min_size=1, max_size=12).map(str.strip).filter(bool)
TABLES = st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4, unique_by=lambda row: row[1])
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
ENDINGS = st.sampled_from(["\n", "\r\n", "\r"])


@given(TABLES, st.sampled_from(",;\t|"), ENDINGS, ENCODINGS, st.sampled_from([[], ["Questions"], ["Export", "May"]]))
def test_any_table_reads_back(read, rows, delimiter, ending, encoding, title):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter, lineterminator="\n").writerows([title, ["Question", "ANSWER "], *rows, []])
    examples = read(table.getvalue().replace("\n", ending).encode(encoding), "a.csv")
    assert [(example.question, example.completion) for example in examples] == rows


@given(TABLES, st.booleans(), st.sampled_from([None, 2]), ENDINGS, ENCODINGS)
def test_any_json_reads_back(read, rows, as_array, indent, ending, encoding):
    objects = [{"messages": [user(question), agent(answer)]} for question, answer in rows]
    values = [json.dumps(value, indent=indent, ensure_ascii=False) for value in ([objects] if as_array else objects)]
    examples = read("\n\n".join(values).replace("\n", ending).encode(encoding), "a.json")
    assert [(example.question, example.completion) for example in examples] == rows


ROW_KEYS = ["messages", "prompt", "completion", "chosen", "rejected", "system", "data", "context", "conversation"]
KEYS = st.sampled_from([*ROW_KEYS, "role", "content", "user", "agent", "text", "type", "id", "turn", "call_id"])
LEAVES = st.sampled_from([None, True, 3, "", "user", "assistant", "tool", "Hi", "User: Hi", '[{"role"', "²"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4))


@settings(max_examples=300)
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4) | VALUES, max_size=2))
def test_any_rows_give_sound_examples_or_a_clear_error(read, tmp_path_factory, rows):
    try:
        examples = read(jsonl(*rows))
    except SayableError:
        return
    assert all(example.prompt[-1]["role"] == "user" and example.question for example in examples)
    copy = tmp_path_factory.getbasetemp() / "copy.jsonl"
    write_examples(examples, copy)
    assert load_examples(copy) == examples


@given(
    st.binary(max_size=40), st.sampled_from(["a.csv", "a.json", "a.txt"]), st.sampled_from([b"", b"question,answer\n"])
)
def test_any_bytes_give_examples_or_a_clear_error(read, data, name, header):
    try:
        examples = read(header + data, name)
    except SayableError:
        return
    assert all(example.question.encode() for example in examples)
