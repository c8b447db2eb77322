"""Conversations that voice agents send, and chat templates that are strict about them."""

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from sayable_server.chat.turns import OPENING, Shapes, in_turns, without_system
from sayable_server.errors import ApiError
from tests.support.calls import stream, text_of
from tests.support.fake_engine import MODEL, FakeEngine
from tests.support.servers import serve

CALL = {"id": "call_1", "type": "function", "function": {"name": "hours", "arguments": "{}"}}


def said(*turns):
    return [dict(zip(("role", "content"), turn.split(": "), strict=True)) for turn in turns]


def roles(messages):
    return [message["role"] for message in messages]


def test_a_late_instruction_stays_with_its_turn():
    messages = said("system: A", "system: B", "assistant: Hi", "user: C", "user: D", "system: Be brief")
    assert in_turns(messages) == [
        *said("system: A\n\nB", f"user: {OPENING}", "assistant: Hi"),
        {"role": "user", "content": "C\n\nD\n\n<instructions>\nBe brief\n</instructions>"},
    ]


def test_tool_calls_results_and_images_are_kept():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    result = {"role": "tool", "tool_call_id": "call_1", "content": "nine"}
    messages = [
        *said("user: Look"),
        {"role": "user", "content": [image]},
        *said("assistant: Let me check."),
        {"role": "assistant", "tool_calls": [CALL]},
        result,
        result,
        *said("user: Well?"),
    ]
    shaped = in_turns(messages)
    assert roles(shaped) == ["user", "assistant", "tool", "tool", "assistant", "user"]
    assert shaped[0]["content"] == [{"type": "text", "text": "Look"}, image]
    assert shaped[1] == {"role": "assistant", "content": "Let me check.", "tool_calls": [CALL]}


@given(st.lists(st.sampled_from(["system", "user", "assistant"]), min_size=1, max_size=12))
def test_any_conversation_alternates_and_keeps_its_words_in_order(speakers):
    messages = [{"role": role, "content": f"[{number}]"} for number, role in enumerate(speakers)]
    for shape in (in_turns, without_system):
        shaped = shape(messages)
        turns = roles(shaped)[shape is in_turns and speakers[0] == "system" :]
        assert turns == (["user", "assistant"] * 13)[: len(turns)]
        text = "".join(message["content"] for message in shaped)
        places = [text.index(message["content"]) for message in messages]
        assert places == sorted(places)
        assert shape(shaped) == shaped


class Template:
    def __init__(self, takes, refusal=None):
        self.takes, self.refusal, self.sent = takes, refusal, []

    async def __call__(self, fields):
        self.sent.append(roles(fields["messages"]))
        if not self.takes(self.sent[-1]):
            raise self.refusal or ApiError(400, "engine_refused", f"Refusal {len(self.sent)}")
        return "reply"


LATE = {"messages": said("system: A", "user: B", "system: C")}


async def test_a_refusal_is_remembered_for_its_model_only():
    shapes, strict, lenient = Shapes(), Template(lambda sent: "system" not in sent), Template(bool)
    for _ in range(2):
        assert await shapes.fit("strict", LATE, strict) == "reply"
    assert strict.sent == [["system", "user", "system"], ["system", "user"], ["user"], ["user"]]
    await shapes.fit("lenient", LATE, lenient)
    assert lenient.sent == [["system", "user", "system"]]


async def test_a_refusal_that_no_shape_helps_reaches_the_caller_and_teaches_nothing():
    shapes, template = Shapes(), Template(lambda sent: False)
    with pytest.raises(ApiError, match="Refusal 1"):
        await shapes.fit("model", LATE, template)
    template.takes = bool
    await shapes.fit("model", LATE, template)
    assert template.sent[-1] == ["system", "user", "system"]


@pytest.mark.parametrize(
    "refusal",
    [
        ApiError(400, "context_length_exceeded", "", "messages"),
        ApiError(400, "tools_unavailable", "", "tools"),
        ApiError(503, "engine_unavailable", ""),
    ],
)
async def test_other_refusals_are_not_tried_again(refusal):
    template = Template(lambda sent: False, refusal)
    with pytest.raises(ApiError):
        await Shapes().fit("model", LATE, template)
    assert len(template.sent) == 1


def test_a_stream_that_the_template_refuses_is_sent_again_unnoticed(tmp_path):
    class StrictEngine(FakeEngine):
        async def _chat(self, request):
            if "system" in roles((await request.json())["messages"])[1:]:
                return web.json_response({"error": {"message": "Only the first turn is for the system."}}, status=400)
            return await super()._chat(request)

    with StrictEngine() as engine, serve(tmp_path, "--upstream", engine.url) as server:
        greeting = {"model": MODEL, "messages": said("system: A", "developer: Greet the caller")}
        assert text_of(stream(server, greeting)) == MODEL
        assert server.metric("sayable_requests_total") == server.metric("sayable_requests_total", outcome="completed")
    assert engine.requests[-1]["messages"] == said("system: A\n\nGreet the caller", f"user: {OPENING}")
