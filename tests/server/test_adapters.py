"""Pushing, moving and removing adapters on a real gateway, over a scripted engine that says which one it used."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from sayable.cli import main
from tests.support.calls import ask, open_call, post, raw_request, read_until
from tests.support.fake_engine import DONE, MODEL, FakeEngine, chunk
from tests.support.servers import eventually, serve


@pytest.fixture
def server(own_engine, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url) as server:
        yield server
        assert "Traceback" not in server.log
        assert "Unexpected" not in server.log


@pytest.fixture
def command(server, capsys):
    """Runs `sayable adapters` in this process, and gives its status, output and errors."""

    def command(*arguments, url=server.url):
        status = main(["adapters", *map(str, arguments), "--url", url, "--data-dir", str(server.data_dir)])
        return status, *capsys.readouterr()

    return command


def served(server, model):
    """The engine's name for the adapter that answers."""
    response = post(server, ask(model=model))
    return response.json()["choices"][0]["message"]["content"] if response.is_success else response.status_code


def upload(server, folder, *, missing_bytes=0):
    """A push whose connection closes when the block ends."""
    whole = httpx.Request("POST", "/", files=[("file", (file.name, file.read_bytes())) for file in folder.iterdir()])
    key = (server.data_dir / "admin-key").read_text().strip()
    headers = f"Authorization: Bearer {key}\r\nContent-Type: {whole.headers['content-type']}\r\n"
    body = whole.read()
    sent = body[: len(body) - missing_bytes]
    return raw_request(server, "/admin/adapters/voice/versions", sent, length=len(body), headers=headers)


def test_the_commands_push_list_roll_back_promote_and_remove(server, command, lora):
    def run(*arguments):
        status, output, errors = command(*arguments)
        assert status == 0, errors
        return output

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


def test_changes_that_make_no_sense_are_refused_with_their_cause(server, own_engine, command, lora):
    server.push("voice", lora(1))
    for method, path, options, code in [
        ("POST", "/voice/rollback", {}, "no_earlier_version"),
        ("POST", "/other/rollback", {}, "adapter_not_found"),
        ("POST", "/voice/promote", {"json": {"version": 9}}, "version_not_found"),
        ("POST", "/voice/promote", {}, "no_canary"),
        ("DELETE", "/voice/versions/1", {}, "version_is_live"),
    ]:
        assert server.admin(method, path, **options).json()["error"]["code"] == code
    for arguments, cause in [
        (("push", "voice", lora(2) / "nowhere"), "doesn't exist"),
        (("push", "voice", lora(2), "--probes", "nowhere.txt"), "can't read nowhere.txt"),
        (("push", "../voice", lora(2)), "letters, digits"),
        (("push", "voice", lora(3, use_dora=True)), "use_dora"),
        (("promote", "other"), "no adapter called other"),
        (("rollback", "voice@1"), "promote voice@1"),
    ]:
        status, _, errors = command(*arguments)
        assert (status, cause in errors.splitlines()[-1]) == (1, True), errors
    assert "root URL" in command("list", url=f"{server.url}/console")[2]
    assert served(server, "voice").startswith("sayable-")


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

    def goes_once_its_lease_is_old():
        with suppress(FileNotFoundError):
            os.utime(folder, (0, 0))
        return not folder.exists()

    eventually(goes_once_its_lease_is_old)
    assert all(kept.exists() for kept in own_engine.adapters.values())


def test_a_name_moves_only_once_its_new_version_is_warm_and_not_if_the_push_was_given_up(server, own_engine, lora):
    server.push("voice", lora(1))
    own_engine.gate = threading.Event()
    with ThreadPoolExecutor() as pool:
        pushing = pool.submit(server.push, "voice", lora(2))
        eventually(lambda: own_engine.open_requests)
        assert server.metric("sayable_adapter_live_version", model="voice") == 1
        own_engine.gate.set()
        assert pushing.result().json()["live"] == 2

    own_engine.gate = threading.Event()
    with upload(server, lora(3)):
        eventually(lambda: own_engine.open_requests)
    assert server.entry("voice")["live"] == 2
    own_engine.gate.set()
    assert server.push("voice", lora(4)).json()["live"] == 3  # It waited for the other push to end.


def test_adapters_come_back_after_the_engine_restarts_or_the_gateway_is_killed_in_a_push(own_engine, lora, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url) as server:
        for seed in (1, 2, 3):
            server.push("voice", lora(seed))
        server.admin("POST", "/voice/rollback")
        live = served(server, "voice")
        own_engine.adapters.clear()
        assert served(server, "voice") == live
        own_engine.adapters.clear()
        eventually(lambda: live in own_engine.adapters)
        own_engine.gate = threading.Event()
        with upload(server, lora(4)):
            eventually(lambda: own_engine.open_requests and len(own_engine.adapters) == 2)
            server.process.kill()
            server.process.wait()
    own_engine.reset()
    own_engine.adapters.clear()
    with serve(tmp_path, "--upstream", own_engine.url) as server:
        assert list(own_engine.adapters) == [live]
        assert served(server, "voice") == live
        assert served(server, "voice@3") not in (live, 404)
        assert server.admin("POST", "/voice/rollback").json()["live"] == 1
        assert server.push("voice", lora(4)).json()["live"] == 4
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


def test_a_damaged_index_is_reported_and_left_alone(server, lora):
    server.push("voice", lora(1))
    (index,) = server.data_dir.rglob("index.json")
    whole = index.read_text()
    for damage, cause in [("{", "is damaged"), ('{"format": 2}', "Upgrade"), (None, "is missing")]:
        index.write_text(damage) if damage else index.unlink()
        server.wait_for(cause)
        assert cause in server.push("voice", lora(2)).json()["error"]["message"]
        assert (index.read_text() if index.exists() else None) == damage
        assert served(server, "voice").startswith("sayable-")
        index.with_name("restored").write_text(whole)
        index.with_name("restored").replace(index)
        eventually(lambda: served(server, "other") == 404)  # It is a 503 for as long as the index can't be read.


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

        with upload(server, folder, missing_bytes=500):
            pass
        assert json.loads(server.adapters("list", "--json").stdout)["adapters"] == []
        assert {file.name for file in server.data_dir.rglob("*") if file.is_file()} <= {"admin-key", "lock"}
        assert "Traceback" not in server.log
