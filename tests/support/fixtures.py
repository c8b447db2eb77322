"""Servers on real engines, each started once for the whole test run. This is a pytest plugin."""

import pytest

from tests.support.environments import VLLM
from tests.support.servers import serve_embedded, serve_vllm


@pytest.fixture(scope="session")
def vllm_server(tmp_path_factory):
    """`sayable serve` on the 135M model, with a vLLM that it manages. Adapters may have a rank of up to 16."""
    if not (VLLM / "bin" / "vllm").exists():
        pytest.skip("vLLM is missing. Build it with: python -m tests.support.environments vllm")
    # The small batch splits prompts across steps, which is when a seed crashes this build.
    flags = ("--tool-call-parser", "hermes", "--max-num-batched-tokens", "256", "--max-num-seqs", "32")
    with serve_vllm(tmp_path_factory.mktemp("vllm"), *flags) as server:
        yield server


@pytest.fixture(scope="session")
def embedded_server(tmp_path_factory):
    """`sayable serve` on the 135M model, with the embedded engine."""
    with serve_embedded(tmp_path_factory.mktemp("embedded"), "--max-model-len", "2048") as server:
        yield server
