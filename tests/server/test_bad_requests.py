import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayable_server.chat.request import ChatRequest, parse
from sayable_server.errors import ApiError
from tests.support.calls import ask, post, raw_request, read_until

MEGABYTE = 1024 * 1024


def refusal(response, status):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return error


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 100_000, b"1" * 5000], ids=lambda b: b[:3])
def test_malformed_json(gateway, body):
    assert refusal(gateway.http.post("/v1/chat/completions", content=body), 400)["code"] == "invalid_json"


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"model": 7}, "model"),
        ({"messages": []}, "messages"),
        ({"messages": "Hello"}, "messages"),
        ({"messages": ["Hello"]}, "messages[0]"),
        ({"messages": [{"role": "narrator", "content": "a"}]}, "messages[0].role"),
        ({"messages": [{"role": "user"}]}, "messages[0]"),
        ({"messages": [{"role": "user", "content": 5}]}, "messages[0].content"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}]}]}, "messages[0].content[0]"),
        ({"stream": "yes"}, "stream"),
        ({"temperature": "0.5"}, "temperature"),
        ({"temperature": 9}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": True}, "max_tokens"),
        ({"n": 10_000}, "n"),
        ({"seed": 2**64}, "seed"),
        ({"top_logprobs": 5000}, "top_logprobs"),
        ({"stop": ["x"] * 100}, "stop"),
        ({"logit_bias": {str(token): 1 for token in range(1025)}}, "logit_bias"),
        ({"logit_bias": {"word": 1}}, "logit_bias.word"),
        ({"allowed_token_ids": list(range(1025))}, "allowed_token_ids"),
        ({"stop_token_ids": [-1]}, "stop_token_ids[0]"),
        ({"tool_choice": "always"}, "tool_choice"),
        ({"tools": [nested(100)]}, "tools[0]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_field_is_named_and_never_reaches_the_engine(gateway, engine, fields, param):
    error = refusal(post(gateway, ask() | fields), 400)
    assert error["param"] == param
    assert param in error["message"]
    assert engine.requests == []


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.sampled_from(["user", "auto"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["role", "content", "type"]), inner),
)


@given(st.dictionaries(st.sampled_from([*ChatRequest.model_fields, "customer"]), values, max_size=2))
def test_any_fields_are_either_refused_or_forwarded_by_name(fields):
    try:
        outcome = parse(json.dumps(ask() | fields).encode())[1].keys() <= ChatRequest.model_fields.keys()
    except ApiError as error:
        outcome = error.status == 400
    assert outcome


def test_an_unknown_model_is_a_404_that_lists_the_known_ones(gateway, rise):
    error = refusal(post(gateway, ask(model="gpt-4o")), 404)
    assert error["code"] == "model_not_found"
    assert "fake/model" in error["message"]
    assert rise("sayable_requests_total", model="unknown", outcome="rejected") == 1


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(gateway):
    with raw_request(gateway, "/v1/chat/completions", b"{", length=5 * MEGABYTE) as connection:
        assert b" 413 " in read_until(connection, b"limit of 4 MB")
    refusal(gateway.http.post("/v1/chat/completions", content=iter([b" " * MEGABYTE] * 5)), 413)
    assert post(gateway, ask("a" * 3 * MEGABYTE)).status_code == 200


def test_a_misspelt_header_is_refused_and_not_ignored(gateway):
    assert "X-Sayable-Repair" in refusal(post(gateway, ask(), {"X-Sayable-Repair": "false"}), 400)["message"]


def test_other_routes_and_methods_have_the_same_shape_of_error(gateway):
    refusal(gateway.http.get("/v1/chat/completions"), 405)
    refusal(gateway.http.post("/v1/load_lora_adapter", json={}), 404)
    assert "/v1/chat/completions" in refusal(gateway.http.post("/v1/responses", json={}), 404)["message"]
    refusal(gateway.admin("POST", "/voice/promote", json={"version": "latest"}), 400)


@pytest.mark.parametrize(
    ("status", "body", "expected", "code"),
    [
        (400, {"error": {"message": "maximum context length is 8", "code": 400}}, 400, "context_length_exceeded"),
        (400, {"object": "error", "message": "requires --tool-call-parser"}, 400, "tools_unavailable"),
        (422, {"detail": [{"msg": "no"}]}, 400, "engine_refused"),
        (429, {"error": {"message": "slow down", "code": "rate_limit_exceeded"}}, 429, "rate_limit_exceeded"),
        (401, {"error": "Unauthorized"}, 502, "engine_refused_key"),
        (500, "Internal Server Error", 502, "engine_error"),
        (503, {}, 503, "engine_unavailable"),
        (200, {"choices": None}, 502, "engine_error"),
    ],
)
def test_an_engines_error_gets_openais_shape(gateway, engine, status, body, expected, code):
    engine.response = status, body
    assert refusal(post(gateway, ask()), expected)["code"] == code
