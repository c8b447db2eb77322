"""What callers get, from a real gateway over a scripted engine."""

import openai
import pytest

import sayable
from tests.support.calls import ask, choices, deltas, post, stream, text_of
from tests.support.fake_engine import DONE, MODEL, USAGE, chunk, plain, says

LISTED = "Try **these**:\n\n1. Boil the water\n2. Add the tea\n"
CALL = [{"index": 0, "id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"a": "**b**"}'}}]


def test_a_stream_is_repaired_for_the_official_client(gateway, engine):
    engine.script = says(LISTED)
    chunks = list(gateway.openai.chat.completions.create(**ask(stream=True)))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == sayable.speak(LISTED) != LISTED
    assert chunks[0].choices[0].delta.role == "assistant"
    assert {(chunk.id, chunk.model) for chunk in chunks} == {("chatcmpl-1", MODEL)}


def test_a_plain_response_is_repaired_choice_by_choice(gateway, engine):
    engine.response = 200, plain({"content": LISTED}, {"content": "*Yes*."}, {"content": None, "tool_calls": CALL})
    response = gateway.openai.chat.completions.create(**ask(n=3))
    assert [choice.message.content for choice in response.choices] == [sayable.speak(LISTED), "Yes.", None]
    assert response.choices[2].message.tool_calls[0].function.arguments == '{"a": "**b**"}'
    assert response.usage.total_tokens == 18


@pytest.mark.parametrize("prefix", ["", "/v1"])
def test_routes_work_with_and_without_v1(gateway, prefix):
    assert gateway.http.post(f"{prefix}/chat/completions", json=ask()).status_code == 200
    assert [model["id"] for model in gateway.http.get(f"{prefix}/models").json()["data"]] == [MODEL]
    assert gateway.http.get(f"{prefix}/models/{MODEL}").json()["id"] == MODEL


def test_interleaved_choices_each_keep_their_own_speaker(gateway, engine):
    texts = ["**One** and ", "1. Red\n2. Blue"]
    pairs = zip(texts[0].ljust(14), texts[1], strict=True)
    engine.script = [chunk(letter, index=index) for pair in pairs for index, letter in enumerate(pair)]
    engine.script += [chunk(finish="stop", index=1), chunk(finish="stop"), DONE]
    chunks = stream(gateway, ask(n=2))
    assert [text_of(chunks, index) for index in (0, 1)] == [sayable.speak(texts[0].ljust(14)), sayable.speak(texts[1])]


def test_usage_reaches_only_a_caller_who_asks(gateway, engine, rise):
    assert all(chunk["choices"] and "usage" not in chunk for chunk in stream(gateway, ask())[:-1])
    assert stream(gateway, ask(stream_options={"include_usage": True}))[-2]["usage"] == USAGE
    assert rise("sayable_tokens_total", kind="prompt") == 22
    assert rise("sayable_tokens_total", kind="completion") == 14


def test_repair_can_be_turned_off_and_the_reply_is_still_scored(gateway, engine, rise):
    engine.script = says(LISTED)
    assert text_of(stream(gateway, ask(), {"X-Sayable-Repair": "OFF"})) == LISTED
    assert [rise("sayable_replies_with_list_total", stage=stage) for stage in ("raw", "spoken")] == [1, 1]


def test_sentence_chunks(gateway, engine):
    engine.script = says("It costs **$3.50**, says Dr. Lee. Is that fine? Good")
    sentences = deltas(stream(gateway, ask(), {"X-Sayable-Chunk": "sentence"}))
    assert [sentence.strip() for sentence in sentences] == ["It costs $3.50, says Dr. Lee.", "Is that fine?", "Good"]


def test_details_ride_on_the_last_choice_of_a_stream_or_a_plain_response(gateway, engine):
    engine.script, engine.response = says(LISTED), (200, plain({"content": LISTED}))
    headers = {"X-Sayable-Details": "on"}
    *earlier, last = choices(stream(gateway, ask(), headers))
    scores = {"raw": sayable.score(LISTED).as_dict(), "spoken": sayable.score(sayable.speak(LISTED)).as_dict()}
    assert last["sayable"] == {"raw": LISTED, "scores": scores}
    assert not any("sayable" in choice for choice in earlier)
    assert post(gateway, ask(), headers).json()["choices"][0]["sayable"] == last["sayable"]
    assert "sayable" not in post(gateway, ask()).json()["choices"][0]


@pytest.mark.parametrize("kind", ["json_object", "json_schema"])
def test_forced_json_is_never_repaired_split_or_scored(gateway, engine, rise, kind):
    text = '"**1. a. 2. b.** Next."'
    engine.script, engine.response = says(text), (200, plain({"content": text}))
    fields = ask(response_format={"type": kind})
    assert deltas(stream(gateway, fields, {"X-Sayable-Chunk": "sentence"}))[0] == text[:3]
    assert text_of(stream(gateway, fields)) == text
    assert post(gateway, fields).json()["choices"][0]["message"]["content"] == text
    assert rise("sayable_replies_scored_total") == 0


def test_sampling_fields_reach_the_engine_unchanged(gateway, engine):
    fields = ask(
        temperature=1,
        top_p=0.9,
        top_k=40,
        min_p=0.05,
        seed=-7,
        stop="END",
        n=1,
        max_tokens=5,
        max_completion_tokens=6,
        presence_penalty=-0.5,
        frequency_penalty=0.25,
        repetition_penalty=1.1,
        logit_bias={"5": -100},
        tools=[{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}, "strict": True}}],
        tool_choice="auto",
        parallel_tool_calls=False,
        chat_template_kwargs={"enable_thinking": False},
    )
    fields["messages"] += [
        {"role": "assistant", "content": None, "tool_calls": CALL},
        {"role": "tool", "tool_call_id": "c1", "content": [{"type": "text", "text": "done"}]},
    ]
    post(gateway, fields)
    assert engine.requests == [fields]


def test_a_developer_message_alone_with_no_tools_becomes_a_plain_system_message(gateway, engine):
    post(gateway, ask(messages=[{"role": "developer", "content": "Greet them."}], tools=[], tool_choice="auto"))
    assert engine.requests == [ask(messages=[{"role": "system", "content": "Greet them."}])]


def test_half_an_emoji_in_either_direction_does_not_end_the_call(gateway, engine):
    engine.script = [chunk("Hi \ud83d"), chunk("there", finish="stop"), DONE]
    body = b'{"model": "%b", "stream": true, "messages": [{"role": "user", "content": "a\\ud83d"}]}' % MODEL.encode()
    assert "there" in gateway.http.post("/v1/chat/completions", content=body).text
    assert engine.requests[0]["messages"][0]["content"] == "a"


def test_personal_data_goes_nowhere(gateway, engine):
    secret = "marzipan"
    personal = {name: {"number": secret} for name in ("call", "customer", "phoneNumber", "metadata")}
    fields = ask(user=secret, safety_identifier=secret, **personal)
    fields["messages"][0]["id"] = secret
    assert post(gateway, fields, {"X-LiveKit-Room-Id": secret, "Authorization": f"Bearer {secret}"}).status_code == 200
    assert secret not in repr((engine.requests, engine.headers))

    post(gateway, ask(secret, model=secret))
    post(gateway, ask(secret, temperature=secret))
    gateway.http.post(f"/v1/chat/completions?{secret}", content=secret)
    gateway.http.get(f"/{secret}")
    engine.script = [*says(f'<tool_call>{{"name": "{secret}"}}</tool_call>')[:-1], {"error": {"message": secret}}]
    stream(gateway, ask(secret))
    engine.response = 500, {"error": {"message": secret, "code": secret}}
    post(gateway, ask(secret))
    assert secret not in gateway.log + gateway.http.get("/metrics").text
    assert not any(secret.encode() in file.read_bytes() for file in gateway.data_dir.rglob("*") if file.is_file())


def test_connections_to_the_engine_are_used_again(gateway, engine):
    for _ in range(10):
        stream(gateway, ask())
    assert len(set(engine.ports)) < 5


def test_the_official_client_raises_on_an_error_in_mid_stream(gateway, engine):
    engine.script = [chunk("Well"), {"error": {"message": "out of memory", "code": 500}}, DONE]
    with pytest.raises(openai.APIError, match="out of memory"):
        list(gateway.openai.chat.completions.create(**ask(stream=True)))
