import json
import subprocess
import sys
from importlib.metadata import version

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


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_line_ends_change_nothing(line_end):
    assert sayable("speak", stdin=b"Hi.\n\nBye.\n- a\n- b".replace(b"\n", line_end)).stdout == b"Hi.\n\nBye.\na, b."


def test_the_version_is_shown():
    assert sayable("--version").stdout.decode() == f"sayable {version('sayable')}\n"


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
    heavy = {"torch", "fastapi", "pydantic", "syllapy", "sayable_server"}
    check = f"import sys, sayable.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
