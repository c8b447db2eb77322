"""Several gateway processes on one port."""

import threading
from contextlib import ExitStack, contextmanager

import httpx
import psutil

from tests.support.calls import ask, open_call, read_until
from tests.support.fake_engine import DONE, chunk
from tests.support.servers import eventually, has_ended, serve


def second_worker(server):
    """Once it is listening."""
    workers = [child for child in server.children() if not has_ended(child) and "spawn_main" in str(child.cmdline())]
    if not workers:
        return None
    with frozen(psutil.Process(server.process.pid)):
        httpx.get(f"{server.url}/healthz", timeout=60)
    return workers[0]


@contextmanager
def frozen(process):
    """New connections go to the other worker."""
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_workers_share_metrics_rollouts_and_the_limit_and_drain_together(own_engine, lora, tmp_path):
    def call(**fields):
        return httpx.post(f"{server.url}/v1/chat/completions", json=ask(**fields), timeout=60)

    with serve(tmp_path, "--upstream", own_engine.url, "--workers", "2", "--max-concurrency", "2") as server:
        first, second = psutil.Process(server.process.pid), eventually(lambda: second_worker(server))
        server.push("voice", lora(1))
        server.push("voice", lora(2), canary=50)
        for number, other in enumerate((first, second) * 5):
            with frozen(other):
                assert call(text=f"Caller {number}", model="voice").status_code == 200
        eventually(lambda: sum(server.entry("voice")["canary"]["conversations"].values()) == 10)

        second.kill()
        eventually(lambda: has_ended(second))
        second = eventually(lambda: second_worker(server))
        assert server.metric("sayable_replies_scored_total", model="voice", stage="raw") == 10
        assert server.metric("sayable_adapter_live_version", model="voice") == 1

        go_on = threading.Event()
        own_engine.script = [chunk("One "), go_on, chunk("moment.", finish="stop"), DONE]
        with ExitStack() as stack:
            connections = []
            for other in (first, second):
                with frozen(other):
                    connections.append(stack.enter_context(open_call(server, ask(stream=True))))
                    read_until(connections[-1], b"One")
            assert server.metric("sayable_requests_in_flight") == 2
            assert call().status_code == 429
            children = server.children()
            first.terminate()
            eventually(lambda: all(link.status != psutil.CONN_LISTEN for link in second.net_connections()))
            go_on.set()
            assert all(b"moment." in read_until(connection, b"[DONE]") for connection in connections)
        assert server.process.wait(30) == 0
        eventually(lambda: all(map(has_ended, children)))
        assert "Traceback" not in server.log


def test_no_worker_outlives_a_gateway_that_is_killed(own_engine, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url, "--workers", "2", env={"TMPDIR": str(tmp_path)}) as server:
        eventually(lambda: second_worker(server))
        children = server.children()
        server.process.kill()
        eventually(lambda: all(map(has_ended, children)))
