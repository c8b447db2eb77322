"""Masking, the captures' files, and a real gateway that writes them."""

import json
import stat
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sayable
from sayable.errors import SayableError
from sayable_server.capture.files import CaptureFiles
from sayable_server.capture.masking import mask
from sayable_training.data import load_examples, with_lists
from tests.support.calls import ask, post, stream
from tests.support.fake_engine import says
from tests.support.servers import eventually, serve


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to ann.o'lee+tag@mail.example.co.uk.", "Write to [email]."),
        ("**josé@example.com**", "**[email]**"),
        ("it's ann dot lee at example dot com thanks", "it's [email] thanks"),
        ("ann [at] example [dot] org", "[email]"),
        ("ann at example.com", "[email]"),
        ("mail Ann at ann.li@example.com", "mail Ann at [email]"),
        ("请" * 200 + "ann@example.com" + "谢" * 200, "请" * 200 + "[email]" + "谢" * 200),
        ('{"account_id": 4242}', '{"account_id": [number]}'),
        ("Call +1 (415) 555-0142 or 020 7946 0958.", "Call [number] or [number]."),
        ("on 555‑0142, or 06.12.34.56.78", "on [number], or [number]"),
        ("It is 4111 1111 1111 1111", "It is [number]"),
        ("4111-1111-1111-1111", "[number]"),
        ("電話は０３－１２３４－５６７８です", "電話は[number]です"),
        ("four one five, uh, five five five, oh one forty-two", "[number]"),
        ("double seven, double four, nine one", "[number]"),
        ("GB82 WEST 1234 5698 7654 32 is mine", "[number] is mine"),
        ("Account ACCT-00123456 and AB12CD34EF56", "Account [number] and [number]"),
        (
            "the card ending in 4242, and my PIN is one two three four",
            "the card ending in [number], and my PIN is [number]",
        ),
        ('{"phone":"4155550142"}', '{"phone":"[number]"}'),
        ("1. 415-555-0142\n2. 415-555-0143", "1. [number]\n2. [number]"),
    ],
    ids=lambda text: text[-30:],
)
def test_masking(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "1. Wait 30 seconds\n2. Add 2 or 3 cups\n10. Bake at 350 for one hour",
        "It costs $1,299.99, and 1,000,000 people came in 1939-1945.",
        "Visit us at example.com, or pay at www.example.com.",
        "Look at this. Meet me at 10:30 at home. It is one of two.",
    ],
)
def test_what_is_not_personal_stays(text):
    assert mask(text) == text


@given(
    st.lists(
        st.tuples(st.text("0123456789", min_size=1, max_size=5), st.sampled_from(["", " ", "-", ".", ") ", "\xa0"])),
        min_size=7,
    ),
    st.sampled_from(["", "Call ", "x", "- ", "(", "**"]),
)
def test_a_long_number_goes_however_it_is_grouped(groups, before):
    masked = mask("So: " + before + "".join(digits + gap for digits, gap in groups))
    assert sum(map(str.isdigit, masked)) == 0


@given(st.lists(st.sampled_from(["555-0142", "ann@example.com", "4111 1111 1111 1111", "Call us"]), min_size=2))
def test_a_masked_list_is_still_a_list(items):
    assert sayable.score(mask("\n".join(f"{number}. {item}" for number, item in enumerate(items[:9], 1)))).has_list


def test_the_oldest_captures_go_first_and_writers_share_the_limit(tmp_path):
    writers = [CaptureFiles(tmp_path, max_bytes=3200, max_seconds=1000) for _ in range(2)]
    for number in range(200):
        writers[number % 2].append(b"%049d\n" % number)
    writers[0].prune()
    kept = sorted(int(line) for file in tmp_path.iterdir() for line in file.read_bytes().split())
    assert 56 <= len(kept) <= 64
    assert kept[0] > 125
    assert kept[-1] == 199


def test_the_server_captures_what_needed_repair_and_training_reads_it(own_engine, tmp_path):
    folder = tmp_path / "data" / "captures"
    with serve(tmp_path, "--upstream", own_engine.url, "--capture") as server:
        folder.write_text("Something is in the way.")
        own_engine.script = says("1. Call 415-555-0142\n2. Wait")
        assert stream(server, ask())[-1] == "[DONE]"
        eventually(lambda: server.metric("sayable_captures_total", outcome="failed") == 1)
        folder.unlink()

        messages = [
            {"role": "system", "content": "Help ann@example.com."},
            {"role": "user", "content": "Too long ago. " * 3000},
            {"role": "user", "content": [{"type": "text", "text": "Find it."}]},
            {"role": "assistant", "tool_calls": [{"function": {"name": "find", "arguments": "marzipan"}}]},
            {"role": "tool", "content": "Card 4111 1111 1111 1111", "tool_call_id": "marzipan"},
        ]
        stream(server, ask(messages=messages, user="marzipan", customer={"name": "marzipan"}))
        stream(server, ask(messages=messages[:1]))
        stream(server, ask("marzipan", response_format={"type": "json_object"}))
        post(server, ask("A plain reply needs no repair, marzipan."))
    (file,) = folder.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, file)] == [0o700, 0o600]
    assert "marzipan" not in file.read_text()

    row = json.loads(file.read_text())
    with file.open("a") as unfinished:
        unfinished.write('{"capture_format": 1, "pro')
    (example,) = with_lists(load_examples(folder))
    assert example.completion == "1. Call [number]\n2. Wait"
    assert [turn["content"] for turn in example.prompt] == ["Help [email].", "Find it.\n(Tool result: Card [number])"]
    file.write_text(json.dumps(row | {"capture_format": 2}) + "\n")
    with pytest.raises(SayableError, match="later release"):
        load_examples(folder)


def test_with_capture_off_old_captures_expire_and_a_callers_words_are_kept_nowhere(own_engine, lora, tmp_path):
    folder = tmp_path / "data" / "captures"
    folder.mkdir(parents=True)
    written = int((time.time() - 20 * 86400) * 1e6)
    old, recent = (folder / f"capture-{written}-{days * 86400}s-0.jsonl" for days in (19, 90))
    for file in (old, recent):
        file.write_text("{}\n")
    with serve(tmp_path, "--upstream", own_engine.url) as server:
        server.push("voice", lora(1))
        server.push("voice", lora(2), canary=50)
        own_engine.script = says("1. **marzipan**\n2. marzipan")
        for number in range(6):
            stream(server, ask(f"marzipan {number}", "voice"), {"X-Sayable-Conversation": f"marzipan {number}"})
        eventually(lambda: list(server.data_dir.glob("adapters/*/canaries/*/*")))
        assert "marzipan" not in server.http.get("/metrics").text + server.admin("GET").text
    assert list(folder.iterdir()) == [recent]
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"marzipan" in file.read_bytes()]
