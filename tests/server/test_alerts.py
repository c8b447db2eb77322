"""The Prometheus rules, under `promtool test rules`. A series is given as its growth in each minute."""

import json
import subprocess
from itertools import accumulate

import pytest
import yaml

from tests.support.environments import ROOT
from tests.support.programs import program

FOLDER = ROOT / "server" / "deploy" / "prometheus"
VOICE = {"model": "voice", "version": "2"}
FIRING = 'count by (alertname) (ALERTS{alertstate="firing"})'
BEFORE, DURING, AFTER = 20, 25, 35


def spell(usual, bad=None):
    return [usual] * BEFORE + [usual if bad is None else bad] * DURING + [usual] * AFTER


def gauge(name, values, **labels):
    pairs = ",".join(f'{label}="{value}"' for label, value in {"job": "sayable", "instance": "a", **labels}.items())
    return {"series": f"{name}{{{pairs}}}", "values": " ".join(map(str, values))}


def counter(name, growth, **labels):
    return gauge(f"sayable_{name}", accumulate(growth, initial=0), **labels)


def once(name, **labels):
    return [counter(name, [0] * (BEFORE + DURING - 5) + [1] + [0] * (AFTER + 4), **labels)]


def replies(scored, lists, **labels):
    labels = VOICE | {"stage": "raw"} | labels
    return [counter("replies_scored_total", scored, **labels), counter("replies_with_list_total", lists, **labels)]


def waits(streams, slow, **labels):
    quick = [all_ - late for all_, late in zip(streams, slow, strict=True)]
    buckets = {"0.5": quick, "2": quick, "3": streams, "+Inf": streams}
    return [
        counter("first_sentence_seconds_count", streams, **VOICE, **labels),
        *(counter("first_sentence_seconds_bucket", n, le=le, **VOICE, **labels) for le, n in buckets.items()),
    ]


def requests(**outcomes):
    return [counter("requests_total", growth, outcome=outcome, **VOICE) for outcome, growth in outcomes.items()]


INCIDENTS = {
    # Neither gateway has enough replies by itself.
    "SayableRawListRateHigh": [
        *replies(spell(2), spell(0, 1)),
        *replies(spell(2), spell(0, 1), instance="b"),
    ],
    "SayableListSpoken": once("replies_with_list_total", stage="spoken", **VOICE),
    "SayableToolCallLeaked": once("unspeakable_total", stage="raw", kind="tool_call", **VOICE),
    "SayableAdapterRolledBack": once("adapter_changes_total", model="voice", change="rolled_back", by="server"),
    "SayableFirstSentenceSlow": waits(spell(40), spell(1, 8)),
    "SayableErrorRateHigh": requests(completed=spell(100), failed=spell(1, 20), rejected=spell(5000)),
    "SayableOverloaded": [counter("requests_shed_total", spell(0, 10))],
    "SayableReplicaDown": [
        gauge("sayable_replica_up", spell(1, 0), replica="managed"),
        gauge("sayable_replica_up", spell(1), replica="managed", instance="b"),
    ],
    "SayableNoEngine": [gauge("sayable_engine_up", spell(1, 0))],
    "SayableGatewayDown": [gauge("up", spell(1, 0))],
}
RARELY = ([1] + [0] * 3) * 20
BLIP = [1] * 30 + [0] + [1] * 49
QUIET = {
    "a few calls, all of them bad": [
        *replies(RARELY, RARELY),
        *waits(RARELY, RARELY),
        *requests(completed=spell(0), failed=RARELY),
        counter("requests_shed_total", RARELY),
    ],
    "no calls": [*replies(spell(0), spell(0)), *waits(spell(0), spell(0)), *requests(failed=spell(0))],
    "a bad gateway with little of the traffic": [
        *replies(spell(4), spell(4)),
        *replies(spell(200), spell(2), instance="b"),
    ],
    "a base model's lists, all repaired": [
        *replies(spell(100), spell(60), model="base", version="base"),
        *replies(spell(100), spell(0), model="base", version="base", stage="spoken"),
    ],
    "a restart": [
        gauge("sayable_replies_with_list_total", [7] * 30 + [0] * 50, stage="spoken", **VOICE),
        gauge("sayable_replica_up", BLIP, replica="managed"),
        gauge("sayable_engine_up", BLIP),
        gauge("up", BLIP),
    ],
    "a rollback by hand, and interruptions": [
        *once("adapter_changes_total", model="voice", change="rolled_back", by="operator"),
        *requests(completed=spell(10), cancelled=spell(90), failed=spell(0)),
    ],
}


@pytest.fixture
def promtool(tmp_path):
    def check(series, expectations):
        """Each expectation is a minute, an expression, and the value of each label set that it gives."""
        checks = [
            {
                "eval_time": f"{minute}m",
                "expr": expression,
                "exp_samples": [{"labels": labels, "value": value} for labels, value in samples.items()],
            }
            for minute, expression, samples in expectations
        ]
        test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
        file = tmp_path / "test.yml"
        rules = [str(FOLDER / "rules.yml"), str(FOLDER / "alerts.yml")]
        file.write_text(json.dumps({"rule_files": rules, "tests": [test]}))
        result = subprocess.run([program("promtool"), "test", "rules", file], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return check


def alerts():
    return [rule for group in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"] for rule in group["rules"]]


@pytest.mark.parametrize("alert", alerts(), ids=lambda alert: alert["alert"])
def test_an_alert_fires_alone_then_clears(promtool, alert):
    name = alert["alert"]
    firing = {f'{{alertname="{name}"}}': 1}
    end = BEFORE + DURING
    promtool(INCIDENTS[name], [(BEFORE - 1, FIRING, {}), (end - 1, FIRING, firing), (end + AFTER - 1, FIRING, {})])
    assert len(alert["annotations"]["description"].splitlines()) >= 2
    assert f"`{name}`" in (ROOT / "docs" / "monitoring.md").read_text()


@pytest.mark.parametrize("case", QUIET)
def test_nothing_fires(promtool, case):
    promtool(QUIET[case], [(79, 'max_over_time(ALERTS{alertstate="firing"}[80m])', {})])


def test_recorded_rates_weigh_gateways_by_their_traffic(promtool):
    series = [*replies(spell(10), spell(8)), *replies(spell(30), spell(2), instance="b")]
    series += replies(spell(0), spell(0), version="1")
    rate = "round(100 * model_version_stage:sayable_lur:ratio_rate5m)"
    promtool(series, [(10, rate, {'{model="voice", version="2", stage="raw"}': 25})])
