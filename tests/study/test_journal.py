import os

import pytest

from sayable.errors import SayableError
from sayable_training.study.journal import open_journal, read_judgments
from sayable_training.study.judgment import Reply
from tests.study.studies import judgment, pair, write_lines

FIRST, SECOND, THIRD = (judgment(pair(number), reason="très\u2028{net} 👍", seconds=9.5) for number in range(3))

# As the first release wrote it. Every later one must read it.
FORMAT_1 = (
    '{"format": 1, "rater": "r1", "mode": "listen", "pair": {"prompt": [{"role": "user", "content": "Why?"}], '
    '"a": {"text": "So.", "config": "x"}, "b": {"text": "**Thus.**", "config": "y", "repaired": "Thus."}, '
    '"conversation": "c"}, "first": "b", "choice": "b", "margin": "slightly", "false_information": ["a"], '
    '"reason": "clear", "trial": "t", "time": "2027-01-02T19:00:00+00:00", "seconds": 9.5, "voice": "v"}\n'
)


def test_format_1_opens(tmp_path):
    (tmp_path / "old.jsonl").write_text(FORMAT_1)
    [old] = read_judgments(tmp_path / "old.jsonl")
    assert (old.chosen, old.flagged, old.reason) == (Reply("**Thus.**", "y", "Thus."), {Reply("So.", "x")}, "clear")


def test_a_file_cut_at_any_byte_keeps_its_whole_lines(tmp_path, monkeypatch):
    monkeypatch.setattr("sayable_training.study.journal.say", lambda message: None)
    path = write_lines(tmp_path / "j.jsonl", [FIRST, SECOND])
    data = path.read_bytes()
    for end in range(data.index(b"\n"), len(data) - 1):
        path.write_bytes(data[:end])
        assert read_judgments(path) == [FIRST]


@pytest.mark.parametrize(("cut", "filler", "kept"), [(1, b"", 2), (2, b"", 1), (90, b"", 1), (90, b"\0" * 90, 1)])
def test_a_study_goes_on_after_a_torn_line(tmp_path, cut, filler, kept):
    path = write_lines(tmp_path / "j.jsonl", [FIRST, SECOND])
    path.write_bytes(path.read_bytes()[:-cut] + filler)
    with open_journal(path) as journal:
        journal.append(THIRD)
    assert read_judgments(path) == [*[FIRST, SECOND][:kept], THIRD]


def test_a_line_is_whole_when_it_is_synced_and_gone_if_that_fails(tmp_path, monkeypatch):
    path, seen = tmp_path / "j.jsonl", []

    def full_disk(descriptor):
        seen.append(read_judgments(path))
        raise OSError("No space left on device")

    with open_journal(path) as journal:
        journal.append(FIRST)
        monkeypatch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            journal.append(SECOND)
    assert (seen, read_judgments(path)) == ([[FIRST, SECOND]], [FIRST])
    assert path.stat().st_mode & 0o077 == 0


def test_a_file_that_an_editor_replaced_still_gets_the_lines(tmp_path):
    with open_journal(tmp_path / "j.jsonl") as journal:
        write_lines(tmp_path / "edited", [FIRST]).replace(journal.path)
        journal.append(SECOND)
    assert read_judgments(journal.path) == [FIRST, SECOND]


def test_one_study_writes_a_file_at_a_time(tmp_path):
    path = tmp_path / "j.jsonl"
    with open_journal(path), pytest.raises(SayableError, match="another study"), open_journal(path):
        pass


@pytest.mark.parametrize("ending", [b"\r\n\r\n", b"\r", b" "])
def test_joined_copies_count_once_however_they_were_saved(tmp_path, ending):
    path = write_lines(tmp_path / "j.jsonl", [FIRST, SECOND, FIRST])
    data = path.read_bytes().replace(b"}\n", b', "false_information": null}' + ending)
    for mark in (b"", b"\xef\xbb\xbf"):
        path.write_bytes(mark + data)
        assert read_judgments(path) == [FIRST, SECOND]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"prompt": "Why?", "a": "x", "b": "y"}\n{"format": ', "line 1: not a judgment"),
        (FORMAT_1.replace('"clear"', "clear").strip(), "line 1: not valid JSON"),
        (FORMAT_1.replace("9.5", "NaN"), "line 1: .*seconds"),
        ("my notes", "line 1: not valid JSON"),
        (FORMAT_1[:50] + "\n" + FORMAT_1, "line 1: not valid JSON"),
        (FORMAT_1 + FORMAT_1.replace('"format": 1', '"format": 2'), "line 2: a later Sayable"),
        (FORMAT_1.replace("slightly", "hugely"), "line 1: .*hugely.*margin"),
    ],
)
def test_any_other_fault_is_named_and_the_file_is_left_alone(tmp_path, text, message):
    (tmp_path / "j.jsonl").write_text(text)
    with pytest.raises(SayableError, match=message), open_journal(tmp_path / "j.jsonl"):
        pass
    assert (tmp_path / "j.jsonl").read_text() == text


def test_a_torn_file_can_be_joined_with_another_and_resumed(tmp_path, capsys):
    path = write_lines(tmp_path / "j.jsonl", [FIRST, SECOND, THIRD])
    first, second, third = path.read_bytes().splitlines(keepends=True)
    for end in (5, 60, len(second) - 3):
        path.write_bytes(first + second[:end] + b"\xef\xbb\xbf" + third + second[:end])
        with open_journal(path) as journal:
            assert journal.saved == [FIRST, THIRD]
            assert "line 2: a judgment was cut short" in capsys.readouterr().err
            journal.append(SECOND)
        assert read_judgments(path) == [FIRST, THIRD, SECOND]


def test_a_file_that_powershell_joined_is_read_but_not_added_to(tmp_path):
    path = write_lines(tmp_path / "j.jsonl", [FIRST])
    path.write_text(path.read_text(), encoding="utf-16")
    assert read_judgments(path) == [FIRST]
    with pytest.raises(SayableError, match="Save it as UTF-8"), open_journal(path):
        pass


def test_joined_files_know_a_rater_however_the_name_was_typed(tmp_path, capsys):
    rows = [judgment(pair(0), rater="Zoë"), judgment(pair(1), rater="zoe\u0308"), judgment(pair(0), "b", rater="ZOË")]
    assert [one.rater for one in read_judgments(write_lines(tmp_path / "j.jsonl", rows))] == ["Zoë", "Zoë"]
    assert "1 left out, as a rater's second judgment" in capsys.readouterr().err


def test_a_line_that_another_tool_wrote_keeps_its_label(tmp_path):
    (tmp_path / "j.jsonl").write_text(FORMAT_1.replace('"format": 1', '"format": 1.0, "labeled_by": "rule"'))
    assert read_judgments(tmp_path / "j.jsonl")[0].labelled_by == "rule"
