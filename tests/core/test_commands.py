import json
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "sayable"]
TEXT = "You need:\n- café\n- milk\n"


def sayable(*arguments, stdin=b""):
    return subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, check=False)


@pytest.mark.parametrize("saved", [TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_file_and_a_pipe_give_the_same_speech(saved, tmp_path):
    (tmp_path / "reply.txt").write_bytes(saved)
    spoken = "You need: café, milk.".encode()
    assert sayable("speak", tmp_path / "reply.txt").stdout == sayable("speak", stdin=saved).stdout == spoken


def test_speak_answers_before_its_input_ends():
    with subprocess.Popen([*COMMAND, "speak"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"**Hello** there.")
        assert process.stdout.read(100) == b"Hello there."


def test_score_prints_a_table_or_json():
    assert json.loads(sayable("score", "--json", stdin=TEXT.encode()).stdout)["list_items"] == 2
    assert b"List items              2" in sayable("score", stdin=TEXT.encode()).stdout


@pytest.mark.parametrize("command", ["speak", "score"])
@pytest.mark.parametrize(("content", "cause"), [(None, b"No such file"), (TEXT.encode("utf-16"), b"not UTF-8")])
def test_an_unreadable_file_is_named_with_no_traceback(command, content, cause, tmp_path):
    if content:
        (tmp_path / "reply.txt").write_bytes(content)
    result = sayable(command, tmp_path / "reply.txt")
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert cause in result.stderr
    assert b"reply.txt" in result.stderr


def test_the_core_imports_nothing_heavy():
    check = "import sys, sayable.cli; print({'torch', 'fastapi', 'pydantic', 'sayable_server'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
