import re
import threading
from unittest.mock import Mock

import sayable
from sayable_server.metrics import LINGER_SECONDS, Metrics, State
from sayable_server.route import Route
from tests.support.calls import ask, open_call, post, read_until, stream
from tests.support.environments import ROOT
from tests.support.fake_engine import DONE, MODEL, chunk, plain, says
from tests.support.servers import eventually

LISTED = "# Steps\n\n- Boil the **water**\n- Then add the tea"


def test_list_usage_is_counted_apart_for_raw_and_spoken_text(gateway, engine, rise):
    for text in (LISTED, "Just boil it.", "Add milk."):
        engine.script = says(text)
        stream(gateway, ask())
    engine.response = 200, plain({"content": LISTED})
    post(gateway, ask())

    labels = {"model": MODEL, "version": "base"}
    assert [rise("sayable_replies_scored_total", stage=stage, **labels) for stage in ("raw", "spoken")] == [4, 4]
    assert [rise("sayable_replies_with_list_total", stage=stage, **labels) for stage in ("raw", "spoken")] == [2, 0]
    assert rise("sayable_unspeakable_total", stage="raw", kind="heading") == 2
    assert rise("sayable_unspeakable_total", stage="spoken") == 0
    assert rise("sayable_reply_words_sum", stage="raw") == 2 * sayable.score(LISTED).words + 5
    assert rise("sayable_requests_total", outcome="completed", **labels) == 4


def test_cut_off_replies_are_counted(gateway, engine, rise):
    engine.script = says("And then", finish="length")
    stream(gateway, ask())
    assert rise("sayable_replies_cut_off_total") == 1


def test_a_leaked_tool_call_is_counted_and_logged_without_its_text(gateway, engine, rise):
    engine.script = says('<tool_call>{"name": "refund_order", "arguments": {}}</tool_call>')
    stream(gateway, ask())
    assert rise("sayable_unspeakable_total", stage="raw", kind="tool_call") == 1
    assert [rise("sayable_replies_empty_total", stage=stage) for stage in ("raw", "spoken")] == [0, 1]
    assert "wrote a tool call as text" in gateway.log
    assert "refund_order" not in gateway.log


def test_a_real_tool_call_is_neither_empty_nor_scored(gateway, engine, rise):
    engine.script = [chunk("\n", tool_calls=[{"index": 0}]), chunk(finish="tool_calls"), DONE]
    stream(gateway, ask())
    assert rise("sayable_replies_empty_total") == rise("sayable_replies_scored_total") == 0


def test_the_first_sentence_is_timed_later_than_the_first_text(gateway, engine, rise):
    pause = threading.Event()
    engine.script = [chunk("Let me "), pause, chunk("see. Yes."), chunk(finish="stop"), DONE]
    with open_call(gateway, ask(stream=True)) as connection:
        read_until(connection, b"Let")
        pause.set()
        read_until(connection, b"[DONE]")
    eventually(lambda: rise("sayable_first_sentence_seconds_count") == rise("sayable_first_text_seconds_count") == 1)
    assert 0 < rise("sayable_first_text_seconds_sum") < rise("sayable_first_sentence_seconds_sum")


def test_the_manual_and_the_server_name_the_same_metrics(gateway):
    served = re.findall(r"^# TYPE (sayable_\w+)", gateway.http.get("/metrics").text, re.MULTILINE)
    assert set(served) == set(re.findall(r"sayable_\w+", (ROOT / "docs/metrics.md").read_text()))


def test_a_removed_versions_series_go_once_they_have_been_scraped():
    stored = {"voice": Mock(versions=[Mock(number=2)], live=None, canary=None)}
    metrics = Metrics([], lambda: State({}, stored))
    for route in (Route("base"), Route("voice", "1", "digest"), Route("voice", "2", "digest")):
        metrics.series(route)

    def versions_at(now):
        metrics.drop_removed_versions(now)
        return {sample.labels.get("version") for family in metrics.exported.collect() for sample in family.samples}

    assert versions_at(0) == versions_at(LINGER_SECONDS - 1) == {None, "base", "1", "2"}
    assert versions_at(LINGER_SECONDS) == versions_at(9 * LINGER_SECONDS) == {None, "base", "2"}
