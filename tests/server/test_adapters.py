"""Pushing, moving and removing adapters on a real gateway, over a scripted engine that says which one it used."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.calls import ask, open_call, post, raw_request, read_until
from tests.support.fake_engine import DONE, MODEL, FakeEngine, chunk
from tests.support.servers import eventually, serve


@pytest.fixture
def server(own_engine, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url) as server:
        yield server
        assert "Traceback" not in server.log
        assert "Unexpected" not in server.log


def served(server, model):
    """The engine's name for the adapter that answers."""
    response = post(server, ask(model=model))
    return response.json()["choices"][0]["message"]["content"] if response.is_success else response.status_code


def test_the_commands_push_list_roll_back_promote_and_remove(server, lora):
    def run(*arguments):
        result = server.adapters(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert "No adapters" in run("list")
    assert run("push", "voice", lora(1)) == "voice@1 is live as voice.\n"
    first = served(server, "voice")
    assert run("push", "voice", lora(2)) == "voice@2 is live as voice.\n"
    second = served(server, "voice")
    assert "nothing changed" in run("push", "voice", lora(2))
    assert first != second
    assert served(server, "voice@1") == first
    assert [model.id for model in server.openai.models.list()] == [MODEL, "voice", "voice@1", "voice@2"]
    assert run("list").splitlines()[2].split()[:2] == ["voice@2", "live"]
    assert server.metric("sayable_replies_scored_total", model="voice", version="1", stage="raw") == 2
    assert server.metric("sayable_adapter_loads_total", model="voice", version="2", outcome="loaded") == 1

    run("rollback", "voice")
    assert served(server, "voice") == first
    run("promote", "voice@2")
    assert served(server, "voice") == second
    run("remove", "voice@1")
    assert served(server, "voice@1") == 404
    run("remove", "voice")
    assert served(server, "voice") == 404
    assert run("push", "voice", lora(1)) == "voice@3 is live as voice.\n"


def test_changes_that_make_no_sense_are_refused(server, lora):
    server.push("voice", lora(1))
    for method, path, options, code in [
        ("POST", "/voice/rollback", {}, "no_earlier_version"),
        ("POST", "/other/rollback", {}, "adapter_not_found"),
        ("POST", "/voice/promote", {"json": {"version": 9}}, "version_not_found"),
        ("POST", "/voice/promote", {}, "no_canary"),
        ("DELETE", "/voice/versions/1", {}, "version_is_live"),
    ]:
        assert server.admin(method, path, **options).json()["error"]["code"] == code
    assert served(server, "voice").startswith("sayable-")


def test_the_command_names_what_is_wrong_without_a_traceback(gateway, lora, tmp_path):
    pickled = lora(1)
    (pickled / "adapter_model.safetensors").rename(pickled / "adapter_model.bin")
    for arguments, cause in [
        (("push", "voice", tmp_path / "nowhere"), "has no adapter_config.json"),
        (("push", "voice", pickled), "pickle"),
        (("push", "../voice", lora(2)), "letters, digits"),
        (("push", "voice", lora(3, use_dora=True)), "use_dora"),
        (("promote", "voice"), "no adapter called voice"),
    ]:
        result = gateway.adapters(*arguments)
        assert result.returncode == 1
        assert cause in result.stderr.splitlines()[-1]
        assert "Traceback" not in result.stderr


def test_an_old_version_drains_before_it_unloads_and_its_files_go_last(server, own_engine, lora):
    server.push("voice", lora(1))
    ((old, folder),) = own_engine.adapters.items()
    go_on = threading.Event()
    own_engine.script = [chunk("Still "), go_on, chunk("here.", finish="stop"), DONE]
    with open_call(server, ask(model="voice", stream=True)) as connection:
        assert b"x-sayable-version: 1" in read_until(connection, b"Still")
        server.push("voice", lora(2))
        server.push("witness", lora(3))
        server.admin("DELETE", "/voice/versions/1")
        server.admin("DELETE", "/witness")
        eventually(lambda: len(own_engine.adapters) == 2)  # The witness has gone, so the old one's turn has come too.
        assert old in own_engine.adapters
        go_on.set()
        read_until(connection, b"[DONE]")
    eventually(lambda: old not in own_engine.adapters)
    assert folder.exists()
    eventually(lambda: not folder.exists(), seconds=30)
    assert all(kept.exists() for kept in own_engine.adapters.values())


def test_a_name_moves_only_once_its_new_version_is_warm(server, own_engine, lora):
    server.push("voice", lora(1))
    own_engine.gate = threading.Event()
    with ThreadPoolExecutor() as pool:
        pushing = pool.submit(server.push, "voice", lora(2))
        eventually(lambda: own_engine.open_requests)
        assert server.metric("sayable_adapter_live_version", model="voice") == 1
        own_engine.gate.set()
        assert pushing.result().json()["live"] == 2


def test_adapters_come_back_after_the_engine_or_the_gateway_restarts(own_engine, lora, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url) as server:
        for seed in (1, 2, 3):
            server.push("voice", lora(seed))
        server.admin("POST", "/voice/rollback")
        live = served(server, "voice")
        own_engine.adapters.clear()
        assert served(server, "voice") == live
        own_engine.adapters.clear()
        eventually(lambda: live in own_engine.adapters)
        server.process.kill()
    own_engine.adapters.clear()
    with serve(tmp_path, "--upstream", own_engine.url) as server:
        assert list(own_engine.adapters) == [live]
        assert served(server, "voice") == live
        assert served(server, "voice@3") not in (live, 404)
        assert server.admin("POST", "/voice/rollback").json()["live"] == 1
    with FakeEngine("other/base") as other, serve(tmp_path, "--upstream", other.url) as server:
        assert served(server, "voice") == 404


def test_an_engine_that_comes_back_with_another_model_gets_none_of_the_old_adapters(server, own_engine, lora):
    server.push("voice", lora(1))
    own_engine.stop()
    own_engine.model = "other/base"
    own_engine.start()
    eventually(lambda: served(server, "other/base") == "other/base")
    assert served(server, "voice") == 404
    assert own_engine.adapters == {}


def test_two_gateways_share_a_store(server, own_engine, lora, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url) as twin, ThreadPoolExecutor() as pool:
        pushes = [pool.submit((server, twin)[seed % 2].push, "voice", lora(seed)) for seed in range(6)]
        assert sorted(push.result().json()["live"] for push in pushes) == [1, 2, 3, 4, 5, 6]
        eventually(lambda: served(server, "voice") == served(twin, "voice") == served(twin, "voice@6"))


def test_a_gateway_killed_in_a_push_keeps_what_it_acknowledged(own_engine, lora, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url) as server, ThreadPoolExecutor() as pool:
        server.push("voice", lora(1))
        own_engine.gate = threading.Event()
        pushing = pool.submit(server.push, "voice", lora(2))
        eventually(lambda: own_engine.open_requests)
        server.process.kill()
        assert isinstance(pushing.exception(), httpx.TransportError)
    own_engine.reset()
    with serve(tmp_path, "--upstream", own_engine.url) as server:
        assert server.admin("GET").json()["adapters"][0]["live"] == 1
        assert server.push("voice", lora(2)).json()["live"] == 2


@pytest.mark.parametrize(
    ("damage", "cause"), [("{", "is damaged"), ('{"format": 2}', "Upgrade"), (None, "is missing")], ids=str
)
def test_a_damaged_index_is_reported_and_left_alone(server, lora, damage, cause):
    server.push("voice", lora(1))
    (index,) = server.data_dir.rglob("index.json")
    index.write_text(damage) if damage else index.unlink()
    server.wait_for(cause)
    assert cause in server.push("voice", lora(2)).json()["error"]["message"]
    assert (index.read_text() if index.exists() else None) == damage
    assert served(server, "voice").startswith("sayable-")


def test_a_refusal_by_the_engine_leaves_the_live_version_serving(server, own_engine, lora):
    server.push("voice", lora(1))
    live = served(server, "voice")
    own_engine.adapter_effect = 0
    assert "doesn't change" in server.push("voice", lora(2)).json()["error"]["message"]
    for failure, code in [((500, "rank is too high"), "invalid_adapter"), ((404, "Not Found"), "adapters_unsupported")]:
        own_engine.load_failure = failure
        assert server.push("voice", lora(3)).json()["error"]["code"] == code
    assert served(server, "voice") == live
    assert server.metric("sayable_adapter_loads_total", outcome="failed") == 2
    own_engine.load_failure = None
    assert server.push("voice", lora(3), force=True).json()["live"] == 2


def test_uploads_that_are_wrong_or_cut_short_leave_nothing_behind(own_engine, lora, tmp_path):
    folder = lora(1)
    config, weights = (("file", (file.name, file.read_bytes())) for file in sorted(folder.iterdir()))
    with serve(tmp_path, "--upstream", own_engine.url, "--max-adapter-mb", "1") as server:
        for files, status, cause in [
            ([config], 400, "no adapter_model.safetensors"),
            ([config, ("file", ("adapter_model.bin", b"PK"))], 400, "pickle"),
            ([config, weights, ("file", ("../../escaped", b"x"))], 400, "escaped"),
            ([config, ("file", ("adapter_model.safetensors", weights[1][1][:-9]))], 400, "cut short"),
            ([config, ("file", ("adapter_model.safetensors", bytes(2**20)))], 413, "limit of 1 MB"),
        ]:
            response = server.admin("POST", "/voice/versions", files=files)
            assert (response.status_code, cause in response.text) == (status, True), response.text
        assert server.admin("POST", "/voice/versions", json={}).status_code == 400
        assert server.push("%2E%2E", folder).json()["error"]["code"] == "invalid_name"
        assert "limit of 1 MB" in server.adapters("push", "voice", lora(2, layers=30)).stderr

        whole = httpx.Request("POST", "/", files=[config, weights])
        key = (server.data_dir / "admin-key").read_text().strip()
        headers = f"Authorization: Bearer {key}\r\nContent-Type: {whole.headers['content-type']}\r\n"
        body = whole.read()
        with raw_request(server, "/admin/adapters/voice/versions", body[:-500], length=len(body), headers=headers):
            pass
        assert json.loads(server.adapters("list", "--json").stdout)["adapters"] == []
        assert {file.name for file in server.data_dir.rglob("*") if file.is_file()} <= {"admin-key", "lock"}
        assert "Traceback" not in server.log
