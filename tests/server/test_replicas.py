"""One gateway over two scripted replicas: routing, failover, deadlines and the limit on calls."""

import threading
from contextlib import ExitStack

import pytest

from tests.support.calls import ask, choices, open_call, post, read_until, stream, text_of, version_for
from tests.support.fake_engine import BREAK, DONE, FakeEngine, as_event, chunk, plain, says
from tests.support.servers import eventually, serve

NEVER = threading.Event()
ROLE = chunk("", role="assistant")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    (folder / "mounted").symlink_to(folder / "data")
    with FakeEngine() as first, FakeEngine() as second:
        flags = ["--upstream", first.url, "--upstream", second.url, "--upstream-data-dir", folder / "mounted"]
        with serve(folder, *flags, "--max-concurrency", "12") as server:
            yield server, (first, second)
            assert "Unexpected" not in server.log


@pytest.fixture
def replicas(fleet):
    server, engines = fleet
    for engine in engines:
        engine.reset()
    eventually(lambda: server.metric("sayable_replica_up") == 2)
    yield engines
    eventually(lambda: not (server.metric("sayable_requests_in_flight") or any(each.open_requests for each in engines)))


@pytest.fixture
def server(fleet, replicas):
    return fleet[0]


def home_of(server, replicas, fields):
    """The replica that gets this conversation, and the other one."""
    for replica in replicas:
        replica.requests.clear()
    post(server, fields)
    return sorted(replicas, key=lambda replica: not replica.requests)


def test_a_conversation_stays_on_its_replica(server, replicas):
    homes = []
    for number in range(20):
        fields = ask(f"Caller {number}")
        homes.append(home_of(server, replicas, fields)[0])
        fields["messages"] += [{"role": "assistant", "content": "Yes?"}, {"role": "user", "content": "Bye"}]
        assert home_of(server, replicas, fields)[0] is homes[-1]
    assert set(homes) == set(replicas)


def test_new_calls_go_by_load_and_past_the_limit_get_a_429(server, replicas):
    for replica in replicas:
        replica.script = [chunk("Hi "), NEVER]
    with ExitStack() as calls:
        for _ in range(12):
            read_until(calls.enter_context(open_call(server, ask(stream=True))), b"Hi")
        assert min(replica.open_requests for replica in replicas) >= 5
        assert server.metric("sayable_replica_requests_in_flight", replica=replicas[0].url) == replicas[0].open_requests
        refusal = post(server, ask())
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        assert server.metric("sayable_requests_shed_total") == 1
    eventually(lambda: post(server, ask()).status_code == 200)


@pytest.mark.parametrize(
    "fault",
    [
        {"response": (500, {})},
        {"response": (429, {})},
        {"script": [BREAK]},
        {"script": [ROLE | {"id": "first"}, chunk("<think>Held") | {"id": "first"}, b"data: {", BREAK]},
        {"script": [ROLE, {"error": {"message": "out of memory", "code": 500}}]},
        {"script": says("", finish="abort")},
    ],
    ids=["500", "429", "nothing", "held text", "error event", "draining"],
)
def test_a_request_that_fails_before_its_text_moves_to_the_other_replica(server, replicas, fault):
    home, other = home_of(server, replicas, ask())
    moved = server.metric("sayable_failovers_total", replica=home.url)
    vars(home).update(fault)
    chunks = stream(server, ask())
    assert (text_of(chunks), chunks[-1]) == ("fake/model", "[DONE]")
    assert [choice["delta"].get("role") for choice in choices(chunks)].count("assistant") == 1
    assert len({chunk["id"] for chunk in chunks[:-1]}) == 1
    assert server.metric("sayable_failovers_total", replica=home.url) == moved + 1
    home.reset()
    assert home_of(server, replicas, ask())[0] is other


@pytest.mark.parametrize("output", [chunk("So far "), chunk(tool_calls=[{"index": 0}]), chunk(reasoning="Hm")])
def test_a_request_that_has_had_output_is_not_answered_twice(server, replicas, output):
    home, other = home_of(server, replicas, ask())
    home.script = [ROLE, output, BREAK]
    assert stream(server, ask())[-1]["error"]["code"] == "engine_error"
    assert other.requests == []


def test_a_plain_request_that_a_draining_replica_aborts_moves_too(server, replicas):
    home, _ = home_of(server, replicas, ask())
    moved = server.metric("sayable_failovers_total")
    home.response = 200, plain({"content": ""}, finish="abort")
    assert post(server, ask()).json()["choices"][0]["message"]["content"] == "fake/model"
    assert server.metric("sayable_failovers_total") == moved + 1


def test_a_wrong_request_is_not_tried_again(server, replicas):
    home, other = home_of(server, replicas, ask())
    home.response = 400, {"error": {"message": "No."}}
    assert post(server, ask()).status_code == 400
    assert other.requests == []


def test_a_replica_that_restarts_gets_an_adapters_traffic_only_once_it_is_warm(server, replicas, lora):
    def warm_on():
        key = (server.data_dir / "admin-key").read_text().strip()
        listed = server.http.get("/admin/replicas", headers={"authorization": f"Bearer {key}"}).json()["replicas"]
        return [replica["adapters"] for replica in listed]

    assert server.push("voice", lora(1)).status_code == 200
    assert warm_on() == [["voice@1"], ["voice@1"]]
    first = replicas[0]
    assert all("mounted" in folder.parts for folder in first.adapters.values())
    first.stop()
    assert {version_for(server, "voice", f"Caller {number}") for number in range(10)} == {"1"}
    eventually(lambda: warm_on() == [[], ["voice@1"]])
    assert server.http.get("/readyz").status_code == 200
    assert server.push("voice", lora(2)).status_code == 200

    first.gate = threading.Event()
    first.start()
    eventually(lambda: first.open_requests)  # Its warm-up.
    assert {version_for(server, "voice", f"Caller {number}") for number in range(10)} == {"2"}
    assert first.open_requests == 1
    first.gate.set()
    eventually(lambda: warm_on()[0] == ["voice@2"])
    assert any(home_of(server, replicas, ask(f"New {number}", "voice"))[0] is first for number in range(20))


def test_a_push_that_one_replica_refuses_is_refused(server, replicas, lora):
    replicas[1].load_failure = 500, "rank is too high"
    assert "rank is too high" in server.push("wide", lora(3)).json()["error"]["message"]


def test_a_request_does_not_wait_for_a_replica_that_fails_its_checks(server, replicas):
    home, _ = home_of(server, replicas, ask())
    home.gate = NEVER
    with open_call(server, ask(stream=True)) as connection:
        eventually(lambda: home.open_requests)
        home.is_healthy = False
        connection.settimeout(30)  # The deadline is later than this.
        read_until(connection, b"[DONE]")


def test_deadlines(tmp_path):
    deadlines = ("--first-token-seconds", "1.5", "--idle-seconds", "1", "--plain-seconds", "1.5")
    with (
        FakeEngine() as first,
        FakeEngine() as second,
        serve(tmp_path, "--upstream", first.url, "--upstream", second.url, *deadlines) as server,
    ):
        eventually(lambda: server.metric("sayable_replica_up") == 2)
        home, other = home_of(server, (first, second), ask())
        home.script = [ROLE, b": ping\n\n", NEVER]
        assert text_of(stream(server, ask())) == "fake/model"
        assert {home_of(server, (first, second), ask(str(number)))[0] for number in range(8)} == {other}

        home.stop()
        other.script = [chunk("Half a sent"), NEVER]
        chunks = stream(server, ask(), {"X-Sayable-Chunk": "sentence", "X-Sayable-Repair": "off"})
        assert (text_of(chunks), chunks[-1]["error"]["code"]) == ("Half a sent", "engine_timeout")
        other.gate = NEVER
        assert post(server, ask()).status_code == 504
        for deadline in ("first_token", "idle", "plain"):
            assert server.metric("sayable_deadlines_exceeded_total", deadline=deadline) == 1

        other.reset()
        other.script = [*[chunk("On and "), 0.3] * 7, chunk(finish="stop"), DONE]
        assert stream(server, ask())[-1] == "[DONE]"  # Slow is not stalled.

        other.script = [as_event(chunk("word " * 20_000))] * 2000
        with open_call(server, ask(stream=True, response_format={"type": "json_object"})):
            eventually(lambda: server.metric("sayable_requests_total", outcome="cancelled") == 1)
        assert server.metric("sayable_deadlines_exceeded_total") == 3  # That one was not the engine's fault.
        eventually(lambda: other.open_requests == 0)
        home.start()
