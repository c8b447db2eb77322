"""The console's figures, and who may read them."""

from unittest.mock import Mock

import pytest

from sayable_server.console.figures import traffic
from sayable_server.console.history import POINTS, SPANS, History, Reading
from tests.support.calls import ask, post, stream
from tests.support.fake_engine import says
from tests.support.loras import write_lora
from tests.support.servers import serve

VOICE = ("voice", "1")


def reading(at, scored, lists):
    return Reading(at, {VOICE: {("scored", "raw"): scored, ("lists", "raw"): lists}})


def test_each_range_keeps_a_fixed_number_of_readings_that_cover_it():
    history = History(Mock(collect=list))
    start = history.read().at // 10 * 10
    for tick in range(1, 2 * 8640):
        history.keep(now := reading(start + 10 * tick, tick, 0))
    for span in SPANS:
        readings = history.readings(span, now)
        assert len(readings) in (POINTS, POINTS + 1)
        assert now.at - readings[-2].at > span / POINTS / 2
        assert span - span // POINTS <= now.at - readings[0].at <= span


def test_a_removed_versions_traffic_stays_for_a_day():
    history = History(Mock(collect=list))
    start = history.read().at
    history.keep(reading(start + 10, 7, 0))
    assert traffic(history.readings(300, history.read()))["total"]["replies"] == 7
    for hour in range(1, 34):
        history.keep(history.read()._replace(at=start + 3600 * hour))
    assert history.read().versions == {}


def test_a_step_with_no_traffic_is_a_gap_and_the_total_weighs_steps_by_their_replies():
    figures = traffic([reading(0, 5, 5), reading(10, 15, 13), reading(20, 15, 13), reading(30, 45, 15)])
    (version,) = figures["versions"]
    assert [step and step["raw_lur"] for step in version["steps"]] == [0.8, None, 0.0667]
    assert (figures["total"]["replies"], figures["total"]["raw_lur"]) == (40, 0.25)
    assert traffic([reading(0, 5, 5), reading(10, 5, 5)])["versions"] == []


@pytest.mark.parametrize(("buckets", "median", "p95"), [((10, 20, 20), 0.1, 0.19), ((0, 0, 4), 0.2, 0.2)])
def test_waits_are_estimated_as_prometheus_does(buckets, median, p95):
    counts = {("first_sentence", le): count for le, count in zip(("0.1", "0.2", "+Inf"), buckets, strict=True)}
    total = traffic([Reading(0, {}), Reading(10, {VOICE: counts})])["total"]
    assert (total["first_sentence_p50"], total["first_sentence_p95"]) == (median, p95)


def test_figures_equal_the_traffic_and_need_a_key(own_engine, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url, env={"SAYABLE_API_KEY": "caller"}) as server:
        assert server.push("voice", write_lora(tmp_path / "lora"), force=True, reason="Marked.").status_code == 200
        caller = {"authorization": "Bearer caller"}
        admin = {"authorization": f"Bearer {(server.data_dir / 'admin-key').read_text().strip()}"}
        for text, repair in [("- **Tea**\n- Milk", "on"), ("- Tea\n- Milk", "off"), *[("It is tea.", "on")] * 2]:
            own_engine.script = says(text)
            stream(server, ask(model="voice"), caller | {"x-sayable-repair": repair})
        post(server, ask(model="voice"))

        summary = server.http.get("/console/summary", headers=caller).json()
        (version,) = summary["versions"]
        assert version["total"].items() >= {"replies": 4, "raw_lur": 0.5, "spoken_lur": 0.25, "words": 2.5}.items()
        assert summary["total"].items() >= {"requests": 5, "rejected": 1, "failed": 0}.items()
        assert summary["repairs"] == {"list": 1, "emphasis": 1}

        assert "Marked." not in str(summary)
        assert "Marked." in server.http.get("/console/summary", headers=admin).text
        for stranger in ({}, {"authorization": "Bearer wrong"}):
            assert server.http.get("/console/summary", headers=stranger).status_code == 401
        assert server.http.get("/console/summary?span=7", headers=caller).json()["error"]["param"] == "span"
        assert server.http.get("/console/static/%2e%2e/routes.py").status_code == 404
