"""The store under SIGKILL, a full disk and damaged files."""

import itertools
import os
import random
import resource
import sys
import threading

import httpx
import psutil
import pytest

from sayable_server.adapters.store import Store
from tests.support.calls import ask, post, version_for
from tests.support.servers import eventually, serve

KILLS = int(os.environ.get("KILLS", "4"))


def test_a_gateway_killed_at_any_moment_keeps_every_acknowledged_change(own_engine, lora, tmp_path):
    chance, seeds = random.Random(0), itertools.count()
    acknowledged, live = {}, set()  # `live` has what may be live: the last answer's version, or the unanswered one's.
    for _ in range(KILLS):
        with serve(tmp_path, "--upstream", own_engine.url, "--keep-versions", "100000") as server:
            if acknowledged:
                entry = server.entry("voice")
                assert acknowledged.items() <= {each["version"]: each["digest"] for each in entry["versions"]}.items()
                assert entry["live"] in live
                assert version_for(server, f"voice@{entry['live']}") == str(entry["live"])
            else:
                entry = server.push("voice", lora(next(seeds), rank=1)).json()
            threading.Timer(chance.uniform(0, 0.3), server.process.kill).start()
            with pytest.raises(httpx.TransportError):  # noqa: PT012 (only the kill ends it)
                while True:
                    acknowledged |= {each["version"]: each["digest"] for each in entry["versions"]}
                    if chance.random() < 0.5:
                        live = {entry["live"], max(acknowledged) + 1}
                        share = {"canary": 10} if chance.random() < 0.5 else {}
                        answer = server.push("voice", lora(next(seeds), rank=1), skip="gate", **share)
                    else:
                        live = {entry["live"], number := chance.choice(list(acknowledged))}
                        answer = server.admin("POST", "/voice/promote", json={"version": number})
                    entry = answer.raise_for_status().json()
        (root,) = server.data_dir.glob("adapters/*")
        store = Store(root, root)
        index = store.read()
        assert set(acknowledged.values()) <= index.digests()
        assert index.adapters["voice"].live.number in live
    for digest in index.digests():
        store.verify(digest)
    print(f"{KILLS} kills, {len(acknowledged)} acknowledged versions")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can limit another process's file sizes.")
def test_a_full_disk_fails_pushes_and_captures_but_no_call_and_no_rollback(own_engine, lora, tmp_path):
    own_engine.voices = {1: "Unplug it.", 2: "1. Unplug it\n2. Wait"}
    # Under the limit, a late import would leave a cut-off .pyc file for every later process to trip on.
    with serve(tmp_path, "--upstream", own_engine.url, "--capture", env={"PYTHONDONTWRITEBYTECODE": "1"}) as server:
        server.push("voice", lora(1, rank=1))
        server.push("voice", lora(2, rank=2), skip="gate", canary=50)
        (index,) = server.data_dir.rglob("index.json")
        before, gateway = index.read_bytes(), psutil.Process(server.process.pid)
        gateway.rlimit(resource.RLIMIT_FSIZE, (50, resource.RLIM_INFINITY))

        for adapter in (lora(3), lora(4, layers=30)):  # The large one doesn't fit in memory while it is uploaded.
            refusal = server.push("other", adapter)
            assert (refusal.status_code, refusal.json()["error"]["code"]) == (507, "store_failed")
        answers = [post(server, ask(f"Caller {number}", "voice")) for number in range(60)]
        assert {answer.status_code for answer in answers} == {200}
        assert {answer.headers["x-sayable-version"] for answer in answers[40:]} == {"1"}
        eventually(lambda: server.metric("sayable_captures_total", outcome="failed"))
        assert not any(file.read_bytes() for file in server.data_dir.glob("captures/*"))
        assert index.read_bytes() == before

        gateway.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        eventually(lambda: server.entry("voice")["canary"] is None)


def test_damaged_weights_never_reach_the_engine_and_a_new_push_mends_them(own_engine, lora, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url) as server:
        server.push("voice", lora(1))
        (weights,) = server.data_dir.rglob("*.safetensors")
        weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
        own_engine.adapters.clear()
        assert post(server, ask(model="voice")).json()["error"]["code"] == "adapter_unavailable"
        assert "are damaged" in server.log
        assert own_engine.adapters == {}
        assert server.push("voice", lora(1)).status_code == 200
        assert version_for(server, "voice") == "1"
