"""Starts a real `sayable serve`, over vLLM, the embedded engine or an upstream."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import openai
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.environments import VLLM

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAYABLE = (sys.executable, "-m", "sayable")
# Threads that wait for each other crawl when anything else wants a core, as the tests' own callers do.
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
NO_PARSING = {"SAYABLE_PARSE_SHARE": "0"}  # Or each server would spend seconds on loading spaCy.
VLLM_ENVIRONMENT = ONE_THREAD | {
    "PATH": f"{VLLM / 'bin'}{os.pathsep}{os.environ['PATH']}",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}
VLLM_FLAGS = ("--dtype", "bfloat16", "--enforce-eager", "--max-model-len", "2048", "--max-lora-rank", "16")


def eventually(condition, seconds=20):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {seconds} s.")
        time.sleep(0.05)
    return value


def metric(text, name, **labels):
    """The sum of the samples that have this name and these labels."""
    lines = "\n".join(line for line in text.splitlines() if line.startswith(name))
    samples = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("SAYABLE_")}


class Server:
    """A gateway process. Its data folder is `data` in the folder that it is given."""

    def __init__(self, folder, *flags, env=None, command=SAYABLE):
        folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = folder / "data"
        self._command = command
        self._log_file = Path(folder, f"server-{time.monotonic_ns()}.log")
        with self._log_file.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "serve", "--port", "0", "--data-dir", self.data_dir, *flags],
                env=clean_environment() | NO_PARSING | (env or {}),
                cwd=folder,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log_file.read_text(errors="replace")

    def wait_for(self, pattern, seconds=60):
        """The pattern's match in the log."""

        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.log)
            if has_ended and not match:
                raise RuntimeError(f"The server ended with status {self.process.returncode}:\n{self.log[-6000:]}")
            return match

        return eventually(found, seconds)

    def connect(self, *, ready, seconds):
        self.url = self.wait_for(r"Listening on (\S+),")[1].replace("0.0.0.0", "127.0.0.1")
        self.http = httpx.Client(base_url=self.url, timeout=120)
        self.openai = openai.OpenAI(base_url=f"{self.url}/v1", api_key="none", max_retries=0, timeout=120)
        if ready:
            self.wait_for("Ready on", seconds)

    def adapters(self, *arguments):
        """Run `sayable adapters` against this server."""
        command = [*self._command, "adapters", *arguments, "--url", self.url, "--data-dir", self.data_dir]
        return subprocess.run(command, env=clean_environment(), capture_output=True, text=True, timeout=300)

    def admin(self, method, path="", **options):
        key = (self.data_dir / "admin-key").read_text().strip()
        return self.http.request(
            method, f"/admin/adapters{path}", headers={"authorization": f"Bearer {key}"}, **options
        )

    def push(self, name, folder, **params):
        files = [("file", (file.name, file.read_bytes())) for file in sorted(folder.glob("adapter_*"))]
        return self.admin("POST", f"/{name}/versions", files=files, params=params)

    def entry(self, name):
        """A name's entry in the list of adapters."""
        return next(adapter for adapter in self.admin("GET").json()["adapters"] if adapter["name"] == name)

    def metric(self, name, **labels):
        return metric(self.http.get("/metrics").text, name, **labels)

    @property
    def engine_url(self):
        """Where a managed engine listens."""
        return self.wait_for(r"Starting .* at (http://[\d.:]+\d)")[1]

    def open_engine_requests(self):
        text = httpx.get(f"{self.engine_url}/metrics", timeout=30).text
        return metric(text, "vllm:num_requests_running") + metric(text, "vllm:num_requests_waiting")

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(45)
        self.process.kill()
        self.process.wait()


@contextmanager
def serve(folder, *flags, ready=True, seconds=600, **options):
    server = Server(folder, *flags, **options)
    try:
        server.connect(ready=ready, seconds=seconds)
        with server.http, server.openai:
            yield server
    finally:
        server.stop()


def serve_embedded(folder, *engine_flags, model=SMALL_MODEL, **options):
    return serve(folder, "--engine", "embedded", "--model", model, "--", *engine_flags, env=ONE_THREAD, **options)


def serve_vllm(folder, *engine_flags, model=SMALL_MODEL):
    return serve(folder, "--model", model, "--", *VLLM_FLAGS, *engine_flags, env=VLLM_ENVIRONMENT)
