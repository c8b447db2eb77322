"""The load test, against a real gateway."""

import json

import pytest

from loadtest.calls.__main__ import main
from loadtest.processes import free_port, paced_engine, sayable

QUICK = ["--seconds", "1", "--pause", "0.02", "--budget-ms", "60000"]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    replies = tmp_path_factory.mktemp("load") / "replies.jsonl"
    replies.write_text(json.dumps({"text": "Try these:\n- Unplug it and wait.\n- Move it up. " + "Far up. " * 9}))
    with paced_engine(replies, "--gap-ms=1") as engine, sayable("--upstream", engine.url) as gateway:
        yield engine.url, gateway.url


def load(tmp_path, url, *flags):
    main([url, *QUICK, "--out", str(tmp_path / "out"), *flags])
    return json.loads((tmp_path / "out/results.json").read_text())


def test_it_reports_each_rate_as_a_table_json_and_a_plot(servers, tmp_path, capsys):
    results = load(tmp_path, servers[1] + "/v1", "--rate", "10", "20", "--barge-in", "0")
    assert [(s["rate"], s["raw_lur"], s["spoken_lur"], s["errors"]) for s in results["steps"]] == [
        (10, 1, 0, {}),
        (20, 1, 0, {}),
    ]
    step = results["steps"][0]
    assert 0 < step["first_text_ms"]["p50"] <= step["first_sentence_ms"]["p50"]
    assert results["calls_held"] == max(step["calls_at_once"] for step in results["steps"])
    assert "| 100.0% | 0.0% | 0 |" in capsys.readouterr().out
    assert (tmp_path / "out/latency.png").read_bytes().startswith(b"\x89PNG")


def test_lists_are_heard_from_a_server_that_repairs_nothing(servers, tmp_path):
    (step,) = load(tmp_path, servers[0], "--rate", "10", "--barge-in", "0")["steps"]
    assert step["raw_lur"] == step["spoken_lur"] == 1


def test_calls_are_bounded_and_an_interrupted_reply_is_not_scored(servers, tmp_path):
    (step,) = load(tmp_path, servers[1], "--rate", "1000", "--max-calls", "3", "--turns", "1", "--barge-in", "1")[
        "steps"
    ]
    assert (step["calls"], step["barge_ins"], step["replies"], step["raw_lur"]) == (3, 3, 0, None)


def test_errors_are_counted_and_stop_the_climb(servers, tmp_path):
    results = load(tmp_path, servers[1], "--model", "absent", "--rate", "10", "20")
    (step,) = results["steps"]
    assert (step["errors"], results["calls_held"]) == ({"status 404": step["calls"]}, 0)


def test_a_server_that_is_down_is_named(tmp_path):
    with pytest.raises(SystemExit, match="lists no models"):
        load(tmp_path, f"http://127.0.0.1:{free_port()}")
