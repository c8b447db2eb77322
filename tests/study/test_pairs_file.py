import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayable.errors import SayableError
from sayable_training.study.judgment import Pair, Reply
from sayable_training.study.pairs import load_pairs
from sayable_training.study.wav import Wav
from tests.study.studies import pair, wav_of, write_lines

PROMPT = [{"role": "user", "content": "Why, though?"}]
NESTED = {"prompt": PROMPT, "a": {"text": "One.", "config": "x"}, "b": {"text": "Two.", "config": "y"}}


def load(tmp_path, name, text, **options):
    (tmp_path / name).write_bytes(text.encode())
    return load_pairs(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("name", "text", "configs"),
    [
        ("sampled.jsonl", json.dumps(NESTED), ("x", "y")),
        ("wrapped.json", json.dumps({"pairs": [NESTED]}, indent=1), ("x", "y")),
        ("flat.json", '[{"prompt": "Why, though?", "a": "One.", "b": "Two."}]', ("a", "b")),
        ("trl.jsonl", '{"prompt": "Why, though?", "chosen": "One.", "rejected": "Two."}', ("chosen", "rejected")),
        (
            "implicit.jsonl",
            '{"chosen": "User: Why, though?\\nAI: One.", "rejected": "User: Why, though?\\nAI: Two."}',
            ("chosen", "rejected"),
        ),
        ("cells.tsv", f"prompt\ta\tb\n{PROMPT}\t{NESTED['a']}\t{NESTED['b']}", ("x", "y")),
        ("flat.csv", 'prompt,a,b\n"Why, though?",One.,Two.\n', ("a", "b")),
        ("excel.csv", "\ufeffMay\r\nQuestion;Reply A;Reply B\r\n\r\nWhy, though?;One.;Two.\r\n", ("a", "b")),
        ("arena.tsv", "prompt\tmodel_a\tmodel_b\tresponse_a\tresponse_b\nWhy, though?\tx\ty\tOne.\tTwo.", ("x", "y")),
        ("pandas.csv", ',prompt,a.text,a.config,b.text,b.config\n0,"Why, though?",One.,x,Two.,y', ("x", "y")),
    ],
)
def test_every_shape_gives_the_same_pair(tmp_path, name, text, configs):
    [found] = load(tmp_path, name, text)
    assert (found.prompt, found.a, found.b) == (PROMPT, Reply("One.", configs[0]), Reply("Two.", configs[1]))


def test_columns_named_after_systems(tmp_path):
    text = "prompt,Base,Voice,conversation\nWhy?,One.,Two.,call-7\n"
    with pytest.raises(SayableError, match=r"line 2: no replies under `a` and `b`.*`Base`, `Voice`.*--columns"):
        load(tmp_path, "two.csv", text)
    [found] = load(tmp_path, "two.csv", text, columns=["voice", "base"])
    assert (found.a, found.b, found.conversation) == (Reply("Two.", "voice"), Reply("One.", "base"), "call-7")


def test_rows_with_nothing_to_compare_are_counted_and_left_out(tmp_path, capsys):
    swapped = Pair(pair().prompt, pair().b, pair().a)
    rows = [pair(), swapped, pair(1, a=""), pair(2, a="So.", b=" So. ")]
    assert len(load_pairs(write_lines(tmp_path / "pairs.jsonl", rows))) == 1
    assert "1 seen before, 1 with an empty reply, 1 with the same reply twice" in capsys.readouterr().err


def test_training_pairs_with_nothing_to_compare_are_left_out_too(tmp_path, capsys):
    assert len(load(tmp_path, "trl.csv", "prompt,chosen,rejected\nHow?,So.,So.\nWho?,Me.,\nWhy?,One.,Two.\n")) == 1
    assert "1 with the same reply twice, 1 with an empty reply" in capsys.readouterr().err


def test_a_system_is_one_system_in_any_letter_case(tmp_path):
    rows = [pair(0, configs=("Tuned", "base")), pair(1, configs=("tuned", "BASE"))]
    found = load_pairs(write_lines(tmp_path / "pairs.jsonl", rows))
    assert [(one.a.config, one.b.config) for one in found] == [("Tuned", "base")] * 2


def test_repair_changes_what_is_presented_and_keeps_the_text(tmp_path):
    [found] = load_pairs(write_lines(tmp_path / "pairs.jsonl", [pair(a="Use **red**.")]), repair=True)
    assert (found.a.text, found.a.presented, found.a.config) == ("Use **red**.", "Use red.", "tuned + repair")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": "", "a": "x", "b": "y"}, "line 1: the prompt is empty"),
        ({"prompt": "Why?", "a": {"config": "x"}, "b": "y"}, "line 1: a reply must be text"),
        ({"prompt": "Why?", "a": "x" * 20_001, "b": "y"}, "line 1: .* more than 20,000 characters"),
        ({"prompt": "Why?", "a": "x", "b": "x"}, "holds no pairs"),
        ("Why?", "line 1: a row needs"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(SayableError, match=message):
        load_pairs(write_lines(tmp_path / "pairs.jsonl", [row]))


@pytest.mark.parametrize("size", [b"\0\0\0\0", b"\xff\xff\xff\xff"])
def test_a_streamed_wav_gets_its_true_length_and_loses_its_tags(size):
    clean = wav_of("hello", seconds=0.5)
    streamed = b"RIFF" + size + clean[8:36] + b"LIST\x05\0\0\0tuned\0" + b"data" + size + clean[44:]
    assert (Wav.parse(streamed).seconds, Wav.parse(streamed).as_bytes()) == (0.5, clean)


@given(st.integers(0, 60), st.binary(max_size=12), st.integers(0, 250))
def test_a_damaged_wav_is_refused_or_made_whole(place, noise, length):
    clean = wav_of("hello")
    try:
        wav = Wav.parse((clean[:place] + noise + clean[place + len(noise) :])[:length])
    except ValueError:
        return
    assert Wav.parse(wav.as_bytes()) == wav
    assert wav.seconds >= 0
