"""What only real vLLM can show."""

import json

import httpx
import pytest

from tests.support.calls import ask, choices, open_call, post, read_until, stream
from tests.support.loras import write_lora
from tests.support.servers import SMALL_MODEL, serve

pytestmark = pytest.mark.slow
MARKED = {
    "type": "object",
    "properties": {"note": {"enum": ["**bold** 1. one 2. two"]}},
    "required": ["note"],
    "additionalProperties": False,
}


def test_a_tool_call_passes_unrepaired(vllm_server):
    tools = [{"type": "function", "function": {"name": "save", "parameters": MARKED, "strict": True}}]
    choice = {"type": "function", "function": {"name": "save"}}
    chunks = stream(
        vllm_server, ask("Save it.", SMALL_MODEL, tools=tools, tool_choice=choice, temperature=0, max_tokens=120)
    )
    calls = [call for choice in choices(chunks) for call in choice["delta"].get("tool_calls", [])]
    assert calls[0]["function"]["name"] == "save"
    arguments = "".join(call["function"].get("arguments") or "" for call in calls)
    assert json.loads(arguments) == {"note": "**bold** 1. one 2. two"}


def test_forced_json_passes_unrepaired(vllm_server):
    form = {"type": "json_schema", "json_schema": {"name": "note", "schema": MARKED}}
    response = post(
        vllm_server, ask("Give the note.", SMALL_MODEL, response_format=form, temperature=0, max_tokens=120)
    )
    assert json.loads(response.json()["choices"][0]["message"]["content"]) == {"note": "**bold** 1. one 2. two"}


def test_a_rank_past_the_limit_is_refused_before_vllm_sees_it(vllm_server, tmp_path):
    assert "--max-lora-rank allows 16" in vllm_server.push("wide", write_lora(tmp_path, rank=32)).text
    assert vllm_server.metric("sayable_adapter_loads_total", model="wide") == 0


def test_the_base_model_gets_no_adapter_from_its_batch_once_every_slot_is_filled(vllm_server, tmp_path):
    for seed in range(4):
        pushed = vllm_server.push("filler", write_lora(tmp_path / str(seed), seed=seed, scale=0.5), force=True)
        assert pushed.status_code == 200
    with open_call(vllm_server, ask("Go on.", "filler", stream=True, max_tokens=500, ignore_eos=True)) as connection:
        read_until(connection, b'"content"')
        assert (
            "Rome"
            in post(vllm_server, ask("What is the capital of Italy?", SMALL_MODEL, temperature=0, max_tokens=10)).text
        )
    assert vllm_server.admin("DELETE", "/filler").status_code == 200


def test_a_managed_vllm_answers_only_its_gateway(vllm_server):
    assert httpx.get(f"{vllm_server.engine_url}/v1/models").status_code == 401


def test_a_running_vllm_serves_as_an_upstream_with_adapters(vllm_server, tmp_path):
    key = vllm_server.children()[0].environ()["VLLM_API_KEY"]
    with serve(tmp_path, "--upstream", f"{vllm_server.engine_url}/v1", env={"SAYABLE_UPSTREAM_KEY": key}) as server:
        assert server.push("guest", write_lora(tmp_path / "lora", seed=7)).status_code == 200
        assert post(server, ask("Hi", "guest", max_tokens=2, seed=1)).status_code == 200
        assert "max_lora_rank" in server.push("wide", write_lora(tmp_path / "wide", rank=32)).text
        assert "Ignoring `seed`" in server.log
        assert server.admin("DELETE", "/guest").status_code == 200
