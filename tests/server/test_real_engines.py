"""The same behaviour on real vLLM and on the embedded engine, with a real model."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import openai
import pytest

import sayable
from tests.support.calls import ask, choices, open_call, post, read_until, stream, text_of
from tests.support.loras import write_lora
from tests.support.servers import SMALL_MODEL, eventually

pytestmark = pytest.mark.slow
RAW = {"X-Sayable-Repair": "off"}
QUESTION = "What is the capital of France?"
SHORT = [{"role": "system", "content": "Talk."}, {"role": "user", "content": "Go"}]  # The template's own is longer.


@pytest.fixture(params=["vllm", "embedded"], scope="module")
def server(request):
    return request.getfixturevalue(f"{request.param}_server")


def greedy(server, model, max_tokens=10):
    response = post(server, ask(QUESTION, model, temperature=0, max_tokens=max_tokens), RAW)
    assert response.status_code == 200, response.text
    return response.json()["choices"][0]["message"]["content"]


def test_the_official_client_gets_a_streamed_answer_that_is_counted(server):
    before = server.metric("sayable_replies_scored_total", model=SMALL_MODEL, stage="spoken")
    messages = [
        {"role": "developer", "content": "Answer briefly."},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
    ]
    chunks = list(
        server.openai.chat.completions.create(
            model=SMALL_MODEL,
            messages=messages,
            temperature=0,
            max_completion_tokens=16,
            stream=True,
            stream_options={"include_usage": True},
        )
    )
    assert "Paris" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)
    assert 0 < chunks[-1].usage.completion_tokens <= 16
    assert server.metric("sayable_replies_scored_total", model=SMALL_MODEL, stage="spoken") == before + 1


def test_a_list_from_the_model_is_spoken_without_one(server):
    fields = ask("List three fruits.", SMALL_MODEL, temperature=0, max_tokens=24)
    fields["messages"] += [
        {"role": "assistant", "content": "1. Apple\n2. Pear\n3. Plum"},
        {"role": "user", "content": "List three animals in the same way."},
    ]
    chunks = stream(server, fields, {"X-Sayable-Details": "on"})
    details = choices(chunks)[-1]["sayable"]
    assert details["scores"]["raw"]["has_list"]
    assert not details["scores"]["spoken"]["has_list"]
    assert text_of(chunks) == sayable.speak(details["raw"])


def test_stop_and_n(server):
    chunks = stream(server, ask(QUESTION, SMALL_MODEL, temperature=0.01, max_tokens=16, n=2, stop=["France is"]))
    for index in (0, 1):
        assert text_of(chunks, index).strip() == "The capital of"
        assert choices(chunks, index)[-1]["finish_reason"] == "stop"


def test_200_hang_ups_leave_no_engine_request_open(server):
    before = server.metric("sayable_requests_total", outcome="cancelled")
    scored = server.metric("sayable_replies_scored_total")
    endless = ask(model=SMALL_MODEL, messages=SHORT, max_tokens=1900, ignore_eos=True)
    for round_number in range(20):
        streamed = round_number % 4 != 0
        with ExitStack() as calls:
            connections = [calls.enter_context(open_call(server, {**endless, "stream": streamed})) for _ in range(10)]
            if round_number % 2:
                for connection in connections:
                    read_until(connection, b'"content"')
            else:
                eventually(server.open_engine_requests)
    eventually(lambda: server.metric("sayable_requests_total", outcome="cancelled") == before + 200)
    # Left open, any one of them would run for far longer than this.
    eventually(lambda: server.open_engine_requests() == 0, seconds=10)
    assert server.metric("sayable_replies_scored_total") == scored


@pytest.mark.parametrize("streamed", [False, True])
def test_a_prompt_past_the_context_is_refused(server, streamed):
    with pytest.raises(openai.BadRequestError) as refusal:
        server.openai.chat.completions.create(**ask("word " * 3000, SMALL_MODEL, stream=streamed))
    assert refusal.value.code == "context_length_exceeded"


def test_requests_with_seeds_leave_the_engine_running(server):
    def seeded(seed):
        return post(server, ask(f"{seed} " + "word " * 300, SMALL_MODEL, seed=seed, temperature=1, max_tokens=2))

    with ThreadPoolExecutor(3) as pool:
        assert [response.status_code for response in pool.map(seeded, range(3))] == [200] * 3
    assert "The engine stopped" not in server.log


@pytest.mark.parametrize(
    "fields",
    [
        {"logit_bias": {"999999": 5}},
        {"stop_token_ids": [999999], "min_tokens": 1},
        {"allowed_token_ids": [999999]},
        {"allowed_token_ids": []},
        {"logit_bias": {str(token): -100 for token in range(1024)}, "top_k": 2**31 - 1},
        {"temperature": 1e-30, "top_p": 1e-30, "repetition_penalty": 0.01},
        {"min_tokens": 2**31 - 1},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "nonsense"}}}},
        {"tools": [{"type": "function"}]},
        {"chat_template_kwargs": {"tokenize": True, "chat_template": "{{ 1 }}"}},
        {"messages": [{"role": "user", "content": [{"type": "marzipan", "marzipan": "marzipan"}]}]},
        {"messages": [{"role": "assistant", "tool_calls": [{"function": {"arguments": "marzipan"}}]}]},
    ],
    ids=lambda fields: "-".join(fields),
)
def test_odd_fields_neither_hurt_the_engine_nor_put_a_callers_words_in_the_log(server, fields):
    response = post(server, ask("My password is marzipan.", SMALL_MODEL, max_tokens=2) | fields)
    assert response.status_code in (200, 400), response.text
    assert greedy(server, SMALL_MODEL, max_tokens=1) == "The"
    assert "marzipan" not in server.log


# These come last: once vLLM's CPU build has held a few adapters, its base model is as slow as they are.


def test_a_push_during_streams_breaks_none_and_rollback_restores_the_output(server, tmp_path):
    assert server.push("swap", write_lora(tmp_path / "first", seed=1, scale=0.002)).status_code == 200
    before = greedy(server, "swap")
    second, swapped = write_lora(tmp_path / "second", seed=2, scale=0.3), threading.Event()

    def keep_calling(_):
        versions = []
        while "2" not in versions and not swapped.is_set():
            response = post(server, ask(model="swap", messages=SHORT, stream=True, max_tokens=12, ignore_eos=True))
            assert response.status_code == 200
            assert '"finish_reason":"length"' in response.text
            assert response.text.endswith("data: [DONE]\n\n")
            versions.append(response.headers["x-sayable-version"])
        return versions

    with ThreadPoolExecutor(3) as pool:
        callers = pool.map(keep_calling, range(3))
        pushed = server.adapters("push", "swap", second, "--skip", "gate")
        if pushed.returncode != 0:
            swapped.set()
        assert pushed.stdout == "swap@2 is live as swap.\n", pushed.stderr
        for versions in callers:
            assert versions == ["1"] * (len(versions) - 1) + ["2"]
            assert len(versions) > 1

    assert greedy(server, "swap") != before
    assert greedy(server, "swap@1") == before
    assert server.admin("POST", "/swap/rollback").status_code == 200
    assert greedy(server, "swap") == before
    assert server.admin("DELETE", "/swap").status_code == 200


def test_an_adapter_that_does_not_fit_is_refused_and_the_live_one_goes_on(server, tmp_path):
    assert server.push("kept", write_lora(tmp_path / "good", scale=0.002)).status_code == 200
    for options, cause in [
        ({"prefix": "decoder.layers"}, "doesn't have"),
        ({"shapes": {"self_attn.q_proj": (256, 256)}}, "another model"),  # vLLM would pad them.
        ({"layers": 32}, "another model"),
        ({"scale": 0}, "untrained"),
    ]:
        refusal = server.push("kept", write_lora(tmp_path / "bad", **options))
        assert (refusal.status_code, cause in refusal.text) == (400, True), refusal.text
    assert "Paris" in greedy(server, "kept")
