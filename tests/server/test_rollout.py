"""The gate and canaries on two real gateways that share a store, over an engine whose adapters speak by their rank."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.calls import ask, open_call, post, read_until, version_for
from tests.support.fake_engine import FakeEngine, chunk
from tests.support.servers import eventually, serve

LIST = "1. Unplug it\n2. Wait"
PROSE, LISTS, SILENT, LOOPS, ENDLESS, BROKEN = range(1, 7)
VOICES = {PROSE: "Unplug it.", LISTS: LIST, SILENT: "", LOOPS: "so and " * 30, ENDLESS: ("And", "length"), BROKEN: 500}
names = (f"name{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def gateways(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rollout")
    with FakeEngine() as engine:
        flags = ("--upstream", engine.url, "--keep-versions", "4")
        with serve(folder, *flags) as server, serve(folder, *flags) as twin:
            yield engine, server, twin
            assert "Unexpected" not in server.log + twin.log


@pytest.fixture
def engine(gateways):
    gateways[0].reset()
    gateways[0].voices = VOICES
    return gateways[0]


@pytest.fixture
def server(gateways, engine):
    return gateways[1]


@pytest.fixture
def twin(gateways):
    return gateways[2]


@pytest.fixture
def name(server, lora):
    """A new name, whose first version speaks prose."""
    name = next(names)
    assert server.push(name, lora(0, rank=PROSE)).status_code == 200
    return name


def last_change(server, name):
    change = server.entry(name)["changes"][-1]
    return change["change"], change["version"], change["by"]


@pytest.mark.parametrize(
    ("rank", "figure"),
    [(LISTS, "16 had a list"), (SILENT, "16 were empty"), (LOOPS, "16 looped"), (ENDLESS, "16 were cut off")],
)
def test_the_gate_refuses_a_worse_version_with_its_figures_unless_overruled(server, name, lora, rank, figure):
    refusal = server.push(name, lora(1, rank=rank))
    assert refusal.status_code == 409
    assert f"{figure} (live: 0)" in refusal.json()["error"]["message"]
    assert version_for(server, name) == "1"
    assert last_change(server, name) == ("refused", None, "server")
    assert server.push(name, lora(1, rank=rank), skip="gate").json()["live"] == 2
    assert server.push(name, lora(2, rank=rank)).json()["live"] == 3  # It is no worse than that one.


def test_the_commands_start_show_and_end_a_canary(server, engine, name, lora, tmp_path):
    (tmp_path / "our prompts.txt").write_text("Where is my parcel?\n")
    flags = ("--canary", "10%", "--probes", tmp_path / "our prompts.txt", "--reason", "Shorter greetings.")
    pushed = server.adapters("push", name, lora(1, rank=PROSE), *flags)
    assert f"{name}@2 is its canary, on 10% of conversations." in pushed.stdout, pushed.stderr
    assert "Where is my parcel?" in [request["messages"][0]["content"] for request in engine.requests]
    assert server.metric("sayable_adapter_canary_share", model=name) == 0.1
    on_canary = [version_for(server, name, f"Caller {number}") for number in range(30)].count("2")
    listing = server.adapters("list").stdout
    assert "canary 10%" in listing
    assert f"{name}@2 has had {on_canary} conversations" in listing
    assert "canary started by the operator. Shorter greetings. It passed the gate." in listing
    assert server.adapters("promote", name).stdout == f"{name}@2 is live as {name}.\n"
    assert f"{name}@2: promoted. By hand." in server.log


def test_a_canary_gets_its_share_and_a_conversation_stays_on_its_version_on_any_gateway(server, twin, name, lora):
    server.push(name, lora(1, rank=PROSE), canary=30)
    eventually(lambda: twin.metric("sayable_adapter_canary_version", model=name) == 2)
    versions = [version_for(server, name, f"Caller {number}") for number in range(100)]
    assert 15 < versions.count("2") < 45
    for number, version in enumerate(versions[:20]):
        turns = [("system", "It is later now."), ("user", f"Caller {number}"), ("assistant", "Yes?"), ("user", "Bye")]
        assert version_for(twin, name, messages=[{"role": role, "content": text} for role, text in turns]) == version
    for identify in (
        lambda id: {"headers": {"X-Sayable-Conversation": id}},
        lambda id: {"headers": {"X-LiveKit-Job-ID": id}},
        lambda id: {"call": {"id": id}},
    ):
        first, later = ([version_for(server, name, text, **identify(str(n))) for n in range(15)] for text in "ab")
        assert first == later
        assert set(first) == {"1", "2"}
    assert {version_for(server, f"{name}@1", f"Caller {number}") for number in range(10)} == {"1"}
    assert server.admin("DELETE", f"/{name}/versions/2").json()["error"]["code"] == "version_is_live"
    assert server.admin("POST", f"/{name}/rollback").json()["live"] == 1
    assert version_for(server, name, f"Caller {versions.index('2')}") == "1"


@pytest.mark.parametrize(("rank", "fault"), [(LISTS, "`list`"), (BROKEN, "`error`")])
def test_a_bad_canary_is_rolled_back_by_itself(server, twin, name, lora, rank, fault):
    server.push(name, lora(1, rank=rank), canary=30, skip="gate")
    versions = [version_for(server, name, f"Caller {number}", stream=True) for number in range(60)]
    assert 0 < 60 - versions.count("1") < 12
    eventually(lambda: last_change(server, name) == ("rolled_back", 2, "server"))
    assert fault in server.entry(name)["changes"][-1]["reason"]
    assert f"{name}@2: rolled back. The canary is worse." in server.log + twin.log
    labels = {"model": name, "change": "rolled_back", "by": "server"}
    assert sum(gateway.metric("sayable_adapter_changes_total", **labels) for gateway in (server, twin)) == 1


def test_a_list_counts_although_the_caller_interrupted_it(server, engine, name, lora):
    server.push(name, lora(1, rank=PROSE), canary=99.99)
    engine.script = [chunk(f"{LIST} for the light"), threading.Event()]
    with open_call(server, ask(model=name, stream=True)) as connection:
        read_until(connection, b"nplug")
    eventually(lambda: server.entry(name)["canary"]["faults"][0]["canary"] == 1)


def test_evidence_adds_up_over_gateways_and_promotes_a_good_canary(server, twin, name, lora):
    server.push(name, lora(1, rank=PROSE), canary=70)
    eventually(lambda: twin.metric("sayable_adapter_canary_version", model=name) == 2)
    # Neither gateway sees enough alone, and twenty conversations visit both.
    for gateway, numbers in ((server, range(100)), (twin, range(80, 120))):
        for number in numbers:
            post(gateway, ask(f"Caller {number}", name))
    eventually(lambda: all(sum(each.entry(name)["canary"]["conversations"].values()) == 120 for each in (server, twin)))
    for number in range(120, 220):
        post((server, twin)[number % 2], ask(f"Caller {number}", name))
    eventually(lambda: last_change(twin, name) == ("promoted", 2, "server"))
    assert server.entry(name)["live"] == 2
    assert server.admin("POST", f"/{name}/rollback").json()["live"] == 1


def test_a_canary_is_changed_or_replaced_by_another_push(server, name, lora):
    canary = lora(1, rank=PROSE)
    assert server.push(name, canary, canary=10).json()["changed"]
    assert not server.push(name, canary, canary=10).json()["changed"]
    assert server.push(name, canary, canary=50).json()["canary"]["share"] == 0.5
    made = server.push(name, lora(2, rank=PROSE)).json()["made"]
    assert [(change["change"], change["version"]) for change in made] == [("rolled_back", 2), ("pushed", 3)]
    assert server.admin("POST", f"/{name}/rollback").json()["live"] == 1
    assert server.push(next(names), canary, canary=10).json()["live"] == 1
    for wrong in ({"canary": 0}, {"canary": 100}, {"canary": "nan"}, {"skip": "all"}, {"reason": "two\nlines"}):
        assert server.push(name, canary, **wrong).status_code == 400


def test_old_versions_are_pruned_but_not_those_that_a_rollback_needs(server, name, lora):
    server.push(name, lora(1, rank=PROSE))
    for seed in range(2, 6):
        server.push(name, lora(seed, rank=PROSE), canary=5)
    assert [version["version"] for version in server.entry(name)["versions"]] == [1, 2, 5, 6]


def test_a_push_that_waits_on_the_engine_holds_up_no_rollback(server, engine, name, lora):
    server.push(name, lora(1, rank=PROSE), canary=5)
    engine.gate = threading.Event()
    with ThreadPoolExecutor() as pool:
        pushing = pool.submit(server.push, name, lora(99, rank=PROSE))
        eventually(lambda: engine.open_requests)
        assert server.admin("POST", f"/{name}/rollback").json()["canary"] is None
        engine.gate.set()
        assert pushing.result().json()["live"] == 3
