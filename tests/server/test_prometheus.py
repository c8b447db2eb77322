"""Real Prometheus, with the shipped rules, scrapes two real gateways and answers the dashboard's queries."""

import json
import math
import re
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
import yaml

from tests.support.calls import ask, stream
from tests.support.environments import ROOT
from tests.support.fake_engine import FakeEngine, says
from tests.support.loras import write_lora
from tests.support.programs import program
from tests.support.servers import SMALL_MODEL, eventually, serve

pytestmark = pytest.mark.slow

DEPLOY = ROOT / "server" / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}
LISTED, PROSE = "You need these:\n- **Tea**\n- Milk", "You need some tea and a little milk."


@contextmanager
def run_prometheus(folder, gateways):
    config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [g.url.removeprefix("http://") for g in gateways]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    log = folder / "prometheus.log"
    with log.open("w") as output:
        process = subprocess.Popen([*command, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=output)
    try:
        address = eventually(lambda: re.search(r'"Listening on" .*address=(\S+)', log.read_text()), 60)[1]
        eventually(lambda: "ready to receive" in log.read_text(), 60)
        with httpx.Client(base_url=f"http://{address}/api/v1", timeout=60) as api:
            yield api
    finally:
        process.kill()
        process.wait()


def query(api, expression):
    """The values, with variables filled in as Grafana does by default."""
    values = {name: v.get("allValue") or v.get("current", {}).get("value") for name, v in VARIABLES.items()}
    expression = re.sub(r"\$(\w+)", lambda found: (values | {"__range": "6h"})[found[1]], expression)
    answer = api.get("/query", params={"query": expression}).json()
    assert answer["status"] == "success", answer
    return [float(series["value"][1]) for series in answer["data"]["result"]]


def gives(api, expression, expected=None):
    """Whether it comes to give these values, or any finite ones. A busy machine may miss a scrape."""

    def is_right():
        values = query(api, expression)
        return values == expected if expected else values and all(map(math.isfinite, values))

    with suppress(TimeoutError):
        return eventually(is_right)
    return False


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Of 40 replies, 10 hold a list: 8 of one gateway's 10, and 2 of the other's 30."""
    folder = tmp_path_factory.mktemp("prometheus")
    with ExitStack() as stack:
        engine = stack.enter_context(FakeEngine(SMALL_MODEL))
        flags = ("--upstream", engine.url)
        quiet, busy = (stack.enter_context(serve(folder, *flags)) for _ in range(2))
        assert quiet.push("voice", write_lora(folder / "lora")).status_code == 200
        api = stack.enter_context(run_prometheus(folder, [quiet, busy]))
        eventually(lambda: len(query(api, 'sayable_replies_scored_total{model="voice", stage="raw"}')) == 2, 60)
        for gateway, lists, total in ((quiet, 8, 10), (busy, 2, 30)):
            for position in range(total):
                engine.script = says(LISTED if position < lists else PROSE)
                stream(gateway, ask(model="voice"))
        assert gives(api, 'sum(sayable_replies_scored_total{stage="raw"})', [40])
        yield api


def test_lur_comes_first_and_equals_the_share_of_lists_sent(api):
    assert next(iter(PANELS)) == "Raw list usage rate"
    exact = 'sum(sayable_replies_with_list_total{stage="raw"}) / sum(sayable_replies_scored_total{stage="raw"})'
    assert gives(api, exact, [0.25])
    # `rate` stretches each gateway's samples by up to one scrape. The mean of the gateways' own rates would be 0.43.
    rates = [PANELS[title]["targets"][0]["expr"] for title in ("Raw list usage rate", "Raw list usage rate by version")]
    for expression in [*rates, 'model_version_stage:sayable_lur:ratio_rate5m{stage="raw"}']:
        assert gives(api, expression, [pytest.approx(0.25, abs=0.02)])
    assert gives(api, PANELS["Spoken list usage rate"]["targets"][0]["expr"], [0])


def test_every_dashboard_query_returns_data(api):
    for title, panel in PANELS.items():
        for target in panel["targets"]:
            assert gives(api, target["expr"]), title
    for name, expected in (("job", "sayable"), ("model", "voice")):
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", VARIABLES[name]["query"]).groups()
        assert gives(api, f'{selector} and on ({label}) label_replace(vector(1), "{label}", "{expected}", "", "")')


def test_every_rule_works_on_metrics_that_the_server_has(api):
    for rule in (rule for group in api.get("/rules").json()["data"]["groups"] for rule in group["rules"]):
        assert not rule.get("lastError")
        assert rule.get("state") != "firing", rule["name"]
        assert rule["type"] == "alerting" or gives(api, rule["name"])
        # They are there before their first event, or `increase` would miss it.
        for selector in re.findall(r"(?<![:\w])sayable_\w+(?:\{[^}]*\})?", rule["query"]):
            assert gives(api, selector), selector
