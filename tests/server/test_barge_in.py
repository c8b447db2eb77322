"""Callers who hang up or stop reading, and engines that fail."""

import signal
import threading
import time

import pytest

from tests.support.calls import ask, events, open_call, post, raw_request, read_until, stream, text_of
from tests.support.fake_engine import BREAK, DONE, as_event, chunk
from tests.support.servers import eventually, serve

NEVER = threading.Event()


@pytest.mark.parametrize(
    ("script", "heard"),
    [
        pytest.param([NEVER], b"200 OK", id="before the first token"),
        pytest.param([chunk("1. One\n2. Two and "), NEVER], b"One", id="mid-stream"),
        pytest.param([chunk("", role="assistant"), chunk("<think>Let me"), NEVER], b"assistant", id="while held"),
    ],
)
def test_hanging_up_on_a_stream_closes_the_engines_request(gateway, engine, rise, script, heard):
    engine.script = script
    with open_call(gateway, ask(stream=True)) as connection:
        read_until(connection, heard)
        assert engine.open_requests == 1
    eventually(lambda: engine.open_requests == 0)
    assert rise("sayable_requests_total", outcome="cancelled") == 1
    assert rise("sayable_requests_total") == 1
    assert rise("sayable_replies_scored_total") == 0


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("words", [1, 30_000])
def test_hanging_up_before_the_engine_answers_closes_its_request(gateway, engine, rise, streamed, words):
    engine.gate = NEVER
    with open_call(gateway, ask("word " * words, stream=streamed)):
        eventually(lambda: engine.open_requests == 1)
    eventually(lambda: engine.open_requests == 0)
    assert rise("sayable_requests_total", outcome="cancelled") == 1


def test_hanging_up_in_the_middle_of_the_body(gateway, engine, rise):
    with raw_request(gateway, "/v1/chat/completions", b'{"model"', length=100):
        eventually(lambda: gateway.metric("sayable_requests_in_flight"))
    eventually(lambda: rise("sayable_requests_total", outcome="cancelled") == 1)
    assert engine.requests == []


def test_leaving_on_the_finish_reason_is_not_a_cancellation(gateway, engine, rise):
    engine.script = [chunk("Goodbye.", finish="stop"), NEVER]
    with open_call(gateway, ask(stream=True)) as connection:
        read_until(connection, b'"stop"')
    eventually(lambda: rise("sayable_requests_total", outcome="completed") == 1)
    assert rise("sayable_replies_scored_total", stage="raw") == 1


def test_a_caller_who_stops_reading_holds_the_engine_back(gateway, engine):
    block = as_event(chunk("word " * 20_000))
    engine.script = [block] * 2000
    with open_call(gateway, ask(stream=True, response_format={"type": "json_object"})):
        sent = eventually(lambda: engine.bytes_sent)
        while time.sleep(0.5) or sent != engine.bytes_sent:
            sent = engine.bytes_sent
        assert sent < len(block) * 2000 / 4  # What the sockets' own buffers take.


def test_an_engine_that_dies_in_mid_stream_gives_an_error_event(gateway, engine, rise):
    engine.script = [chunk("So far"), BREAK]
    assert stream(gateway, ask())[-1]["error"]["type"] == "server_error"
    assert rise("sayable_requests_total", outcome="failed") == 1
    assert rise("sayable_replies_scored_total") == 0


def test_an_engine_that_is_down_gives_503_until_it_is_back(own_engine, tmp_path):
    own_engine.stop()
    with serve(tmp_path, "--upstream", own_engine.url, ready=False) as server:
        for _ in ("down at the start", "down later"):
            eventually(lambda: "can't be reached" in server.http.get("/readyz").text)
            assert server.http.get("/readyz").status_code == 503
            assert server.http.get("/healthz").status_code == 200
            assert server.metric("sayable_engine_up") == 0
            response = post(server, ask())
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
            own_engine.start()
            eventually(lambda: server.http.get("/readyz").status_code == 200)
            assert post(server, ask()).status_code == 200
            own_engine.stop()
            assert post(server, ask()).status_code == 503


def test_hanging_up_with_the_request_leaves_no_error_in_the_log(gateway, engine, rise):
    engine.gate, logged = NEVER, len(gateway.log)
    gateway.process.send_signal(signal.SIGSTOP)  # So that it reads each request and its end at once.
    for _ in range(20):
        with open_call(gateway, ask(stream=True)):
            pass
    gateway.process.send_signal(signal.SIGCONT)
    eventually(lambda: rise("sayable_requests_total", outcome="cancelled") == 20)
    assert "ERROR" not in gateway.log[logged:]


def test_a_caller_who_reads_again_gets_all_of_the_reply(gateway, engine):
    engine.script = [as_event(chunk("word " * 20_000))] * 200 + [chunk(finish="stop"), DONE]
    fields = ask(stream=True, response_format={"type": "json_object"})
    with gateway.http.stream("POST", "/v1/chat/completions", json=fields) as response:
        time.sleep(0.5)
        assert text_of(events(response.read())) == "word " * 20_000 * 200


def test_a_caller_who_never_reads_again_is_hung_up_on(own_engine, tmp_path):
    own_engine.script = [as_event(chunk("word " * 20_000))] * 2000
    with serve(tmp_path, "--upstream", own_engine.url, "--idle-seconds", "0.5") as server:
        with open_call(server, ask(stream=True, response_format={"type": "json_object"})):
            server.wait_for("Chat request cancelled")
            eventually(lambda: own_engine.open_requests == 0)
        assert server.metric("sayable_deadlines_exceeded_total") == 0
        assert "ERROR" not in server.log
