"""Settings, start-up, and the life of a managed engine."""

import os
import signal
import socket
import sys
import threading

import psutil
import pytest

from sayable.cli import main
from sayable_server.engine.launch import plan
from sayable_server.settings import Settings, load
from tests.support.calls import ask, open_call, post, read_until
from tests.support.environments import ROOT
from tests.support.fake_engine import DONE, chunk
from tests.support.servers import Server, eventually, has_ended, serve

# Like vLLM, it has a worker of its own. This one also ignores SIGTERM.
STAND_IN = f"""#!{sys.executable}
import os, subprocess, sys, time
sys.path.insert(0, {str(ROOT)!r})
from tests.support.fake_engine import FakeEngine
if "--wrong" in sys.argv:
    sys.exit("unknown flag --wrong")
subprocess.Popen([sys.executable, "-c", "import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(120)"])
engine = FakeEngine(key=os.environ["VLLM_API_KEY"])
engine.port = int(sys.argv[sys.argv.index("--port") + 1])
with engine:
    time.sleep(120)
"""


@pytest.fixture
def vllm_on_path(tmp_path, monkeypatch):
    program = tmp_path / "bin" / "vllm"
    program.parent.mkdir()
    program.write_text(STAND_IN)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("flags", "variables", "cause"),
    [
        (["--host", "0.0.0.0"], {}, "SAYABLE_API_KEY"),
        (["--host", "0.0.0.0"], {"SAYABLE_API_KEY": ""}, "SAYABLE_API_KEY"),
        (["--port", "many"], {}, "--port is wrong"),
        ([], {"SAYABLE_ENGINE": "fast"}, "SAYABLE_ENGINE is wrong"),
        (["--upstream", "localhost:8000"], {}, "root URL"),
        (["--upstream", "http://127.0.0.1:1", "--engine", "vllm"], {}, "leave out --engine"),
        ([], {"SAYABLE_UPSTREAM": "http://127.0.0.1:1,http://127.0.0.1:1/v1"}, "named twice"),
        (["--upstream-data-dir", "/store"], {}, "only goes with --upstream"),
        (["--probes", "nowhere.txt"], {}, "--probes is wrong"),
        (["--idle-seconds", "0"], {}, "--idle-seconds is wrong"),
        (["--engine", "vllm"], {"PATH": ""}, "Install vLLM"),
        (["--", "--host=0.0.0.0"], {}, "sets the engine's --host"),
        (["Qwen/Qwen2.5-7B-Instruct"], {}, "--model ID"),
        (["--model", "./nowhere"], {}, "no model at ./nowhere"),
        (["--model", "~nobody-here/model"], {}, "no model at"),
        (["--model", str(ROOT / "adapters" / "voice")], {}, "is an adapter"),
        ([], {"SAYABLE_APIKEY": "secret"}, "Did you mean SAYABLE_API_KEY?"),
        ([], {"SAYABLE_UPSTREAM_URL": "http://127.0.0.1:1"}, "Did you mean SAYABLE_UPSTREAM?"),
        ([], {"SAYABLE_API_KEY": "one\ntwo"}, "SAYABLE_API_KEY is wrong"),
        ([], {"SAYABLE_ENGINE_ARGS": "--chat-template 'my file"}, "SAYABLE_ENGINE_ARGS is wrong"),
    ],
)
def test_a_wrong_setting_stops_start_up_with_its_name(flags, variables, cause, monkeypatch, capsys):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(["serve", *flags]) == 1
    assert cause in capsys.readouterr().err


def test_a_flag_wins_over_its_variable(monkeypatch):
    monkeypatch.setenv("SAYABLE_PORT", "1")
    monkeypatch.setenv("SAYABLE_UPSTREAM", "http://127.0.0.1:8000/v1/")
    monkeypatch.setenv("SAYABLE_ENGINE_ARGS", "--chat-template 'my file'")
    settings = load(Settings, {"port": "2", "upstream": None, "engine_args": []})
    assert (settings.port, settings.upstream) == (2, ["http://127.0.0.1:8000"])
    assert settings.engine_args == ["--chat-template", "my file"]


VARIABLES = {
    "SAYABLE_DATA_DIR": "/home/ann/data",
    "SAYABLE_API_KEY": "Secret",
    "SAYABLE_MODEL": "Org/Chat",
    "SAYABLE_PORT": "9000",
    "SAYABLE_CAPTURE": "true",
    "SAYABLE_LOG_LEVEL": "warning",
    "SAYABLE_UPSTREAM": "http://a:1,http://b:2",
    "SAYABLE_ENGINE_ARGS": "--max-model-len 4096",
}


@pytest.mark.parametrize(
    "typed",
    [
        *({name: form % text for name, text in VARIABLES.items()} for form in ('"%s"', "'%s'\r", "\ufeff %s \n")),
        {name.lower(): text for name, text in VARIABLES.items()},
        VARIABLES | {"SAYABLE_LOG_LEVEL": "WARNING", "SAYABLE_CAPTURE": "Yes", "SAYABLE_HOST": '""'},
        VARIABLES | {"SAYABLE_UPSTREAM": "http://a:1/v1/chat/completions, http://b:2/,"},
        VARIABLES | {"SAYABLE_DATA_DIR": "$HOME/data", "SAYABLE_ENGINE_ARGS": '"--max-model-len" "4096"'},
        VARIABLES | {"SAYABLE_DATA_DIR": "~/data", "SAYABLE_CACHE_DIR": "x", "SAYABLE_TEACHER_API_KEY": "x"},
    ],
)
def test_variables_as_people_write_them(typed, monkeypatch):
    def loaded(variables):
        monkeypatch.setattr(os, "environ", variables | {"HOME": "/home/ann"})
        return load(Settings, {})

    assert loaded(typed) == loaded(VARIABLES) != loaded({})


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server = Server(tmp_path, "--port", str(taken.getsockname()[1]))
        assert server.process.wait(60) == 1
    assert "Choose another --port" in server.log


def test_an_upstream_without_the_model_says_which_it_has(own_engine, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url, "--model", "other", ready=False) as server:
        eventually(lambda: "Its models: fake/model" in server.http.get("/readyz").text)


def test_vllm_gets_lora_and_tool_flags_unless_the_operator_gives_them(vllm_on_path, monkeypatch):
    monkeypatch.setenv("SAYABLE_API_KEY", "ours")
    launch = plan(Settings(model="Qwen/Qwen2.5-7B-Instruct", engine_args=["--max_lora_rank=8"]))
    command = " ".join(launch.command)
    for expected in ("--host 127.0.0.1", "--enable-lora", "--max-loras 4", "--tool-call-parser hermes", "rank=8"):
        assert expected in command
    assert "--max-lora-rank" not in command
    assert (launch.number("--max-lora-rank"), launch.number("--max-loras")) == (8, 4)
    assert launch.environment["VLLM_ALLOW_RUNTIME_LORA_UPDATING"] == "1"
    assert "SAYABLE_API_KEY" not in launch.environment
    assert "--enable-auto-tool-choice" not in plan(Settings()).command


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_no_engine_process_outlives_the_gateway(vllm_on_path, tmp_path, number):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it, and so would this.
    with serve(tmp_path) as server:
        children = server.children()
        assert len(children) == 3
        server.process.send_signal(number)
        eventually(lambda: all(map(has_ended, children)))
        assert server.process.wait(30) == {signal.SIGTERM: 0, signal.SIGINT: 130, signal.SIGKILL: -9}[number]
        assert "Traceback" not in server.log


def test_an_engine_that_dies_is_started_again(vllm_on_path, tmp_path):
    with serve(tmp_path) as server:
        children = server.children()
        next(child for child in children if child.ppid() == children[0].pid).kill()
        eventually(lambda: post(server, ask()).status_code == 503)
        eventually(lambda: post(server, ask()).status_code == 200)
        assert all(map(has_ended, children))


def test_an_engine_that_cannot_start_ends_the_gateway(vllm_on_path, tmp_path):
    server = Server(tmp_path, "--", "--wrong")
    assert server.process.wait(60) == 1
    assert "unknown flag --wrong" in server.log
    assert "before it was ready" in server.log
    assert "Traceback" not in server.log


def test_sigterm_lets_a_reply_finish(own_engine, tmp_path):
    go_on = threading.Event()
    own_engine.script = [chunk("One "), go_on, chunk("moment.", finish="stop"), DONE]
    with serve(tmp_path, "--upstream", own_engine.url) as server, open_call(server, ask(stream=True)) as connection:
        read_until(connection, b"One")
        server.process.terminate()
        gateway = psutil.Process(server.process.pid)
        eventually(lambda: all(link.status != psutil.CONN_LISTEN for link in gateway.net_connections()))
        go_on.set()
        assert b"moment." in read_until(connection, b"[DONE]")
