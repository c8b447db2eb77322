"""The log's two formats, and request ids."""

import json
import logging
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from sayable_server import logs
from tests.support.calls import ask, post
from tests.support.fake_engine import BREAK, MODEL, chunk, says
from tests.support.servers import SAYABLE, clean_environment, eventually, serve


def test_every_response_has_an_id_of_its_own(gateway):
    responses = [
        post(gateway, ask()),
        post(gateway, ask(stream=True)),
        post(gateway, ask(model="missing")),
        *map(gateway.http.get, ("/", "/v1/models", "/metrics", "/admin/adapters", "/nowhere", "/v1/chat/completions")),
    ]
    ids = {response.headers["x-request-id"] for response in responses}
    assert len(ids) == len(responses)
    assert all(re.fullmatch("req_[0-9a-f]{24}", request_id) for request_id in ids)
    reply = gateway.openai.chat.completions.create(**ask())
    eventually(lambda: f"Chat request completed. request_id={reply._request_id} model={MODEL} " in gateway.log)


@pytest.mark.parametrize("given", ["my card is 4111", 'a"b', "x" * 129, "é".encode()])
def test_an_id_that_is_not_a_plain_token_is_replaced(gateway, given):
    assert post(gateway, ask(), {"x-request-id": given}).headers["x-request-id"].startswith("req_")


def test_json_lines_follow_each_request_and_hold_none_of_its_words(own_engine, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url, env={"SAYABLE_LOG_FORMAT": "json"}) as server:

        def call(request_id, **fields):
            response = post(server, ask("marked question", stream=True) | fields, {"x-request-id": request_id})
            assert response.headers["x-request-id"] == request_id

        own_engine.script = says('Marked answer:\n- tea\n- milk\n<tool_call>{"name": "marked"}</tool_call>')
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(call, [f"call-{number}" for number in range(8)]))
        call("wrong", model="marked model")
        own_engine.script = [chunk("Marked start. "), BREAK]
        call("broken")

    assert "marked" not in server.log.lower()
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert "request_id" not in lines[0]
    ends = {line["request_id"]: line for line in lines if "outcome" in line}
    assert len(ends) == 10
    assert ends["call-0"].items() >= {"level": "info", "model": MODEL, "version": "base", "raw_list": True}.items()
    assert 0 < ends["call-0"]["first_sentence_seconds"] <= ends["call-0"]["seconds"]
    assert ends["wrong"].items() >= {"outcome": "rejected", "status": 404, "model": "unknown"}.items()
    assert ends["broken"].items() >= {"outcome": "failed", "code": "engine_error", "level": "warning"}.items()
    leaks = [line["request_id"] for line in lines if "tool call as text" in line["message"]]
    assert sorted(leaks) == [f"call-{number}" for number in range(8)]


@pytest.mark.parametrize("style", ["text", "json"])
def test_an_exception_is_logged_without_its_message(style, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    logs.configure(style, "warning")
    log, words = logging.getLogger("sayable_server.test"), "marked"
    try:
        raise KeyError(words)
    except KeyError:
        log.exception("It broke in %s.", "caf\udce9")
    log.info("This is below the level.")
    logging.captureWarnings(False)
    logging.getLogger("sayable_server").setLevel(logging.NOTSET)
    written = capsys.readouterr().err
    assert "KeyError" in written
    assert "test_logs.py" in written
    assert "marked" not in written
    assert "below" not in written
    assert style == "text" or json.loads(written)["level"] == "error"


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("SAYABLE_LOG_FORMAT", "xml", "'text' or 'json'"),
        ("SAYABLE_PORT", "tcp://sayable:8080", "integer"),
        ("SAYABLE_DATA_DIR", "/dev/null/data", "can write to"),
    ],
)
def test_a_wrong_setting_stops_start_up_with_its_name_and_remedy(engine, name, value, remedy):
    variables = clean_environment() | {"SAYABLE_PORT": "0", "SAYABLE_UPSTREAM": engine.url, name: value}
    result = subprocess.run([*SAYABLE, "serve"], env=variables, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert name in line
    assert remedy in line
