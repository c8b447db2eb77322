"""The stream's parser, with no sockets."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sayable
from sayable_server.chat.relay import MAX_EVENT_BYTES, Relay
from sayable_server.chat.reply import Completion, Style
from sayable_server.errors import ApiError
from tests.support.calls import choices, deltas, events, text_of
from tests.support.fake_engine import DONE, as_event, chunk, says

CALL = [{"index": 0, "function": {"name": "f", "arguments": "**"}}]
markdown = st.lists(st.sampled_from(["**", "\n", "1. ", "2. ", "- ", "Hi", ". ", "é", "😀", "#", "\u2028", "\r"])).map(
    "".join
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["choices", "delta", "content", "index", "finish_reason", "usage", "error"]), inner
        )
    ),
)


def wire(script):
    return b"".join(step if isinstance(step, bytes) else as_event(step) for step in script)


def relayed(data, *, size=None, sentences=False, details=False):
    size = size or len(data) or 1
    return relayed_reads([data[start : start + size] for start in range(0, len(data), size)], sentences, details)


def relayed_reads(reads, sentences=False, details=False):
    style = Style(speech=True, repair=True, sentences=sentences, details=details)
    relay = Relay(Completion("voice", style), wants_usage=False)
    sent = b""
    try:
        for read in [*reads, b""]:
            sent += b"" if relay.done else relay.feed(read)
    except ApiError as error:
        sent += relay.fail(error)
    return events(sent)


@given(markdown, st.integers(1, 300), st.booleans(), st.sampled_from([b"\n", b"\r\n"]))
def test_the_text_is_the_same_however_the_bytes_arrive(text, size, sentences, line_end):
    data = b": keep-alive\n\n" + wire(says(text))
    chunks = relayed(data.replace(b"\n", line_end), size=size, sentences=sentences)
    assert chunks == relayed(data, sentences=sentences)
    assert text_of(chunks) == sayable.speak(text)
    assert chunks[-1] == "[DONE]"


@given(
    st.lists(
        st.binary()
        | json_values.map(lambda value: {"choices": [value]})
        | json_values.map(lambda value: {"choices": [{"delta": {"content": value}}]})
    )
)
def test_any_stream_ends_in_done_or_an_error(script):
    last = relayed(wire(b"data: " + step + b"\n" if isinstance(step, bytes) else step for step in script))[-1]
    assert last == "[DONE]" or last["error"]["type"] == "server_error"


tokens = st.sampled_from(["Hi", " there. ", "**", "\n- ", '"', "\\", '"content":"x"', "é", "\0text\0"])
steps = st.one_of(
    tokens.map(chunk),
    tokens.map(lambda text: wire([chunk(text), chunk(text)])),
    tokens.map(lambda text: chunk(text, logprobs={"content": [text]})),
    tokens.map(lambda text: chunk(text, reasoning=text)),
    tokens.map(lambda text: chunk(text, tool_calls=CALL)),
    tokens.map(lambda text: chunk(text, index=1)),
    tokens.map(lambda text: {"content": text} | chunk("same")),
    tokens.map(lambda text: chunk(text) | {"usage": {"total_tokens": 1}}),
)


@given(st.lists(steps | tokens.map(chunk), min_size=1), st.booleans())
def test_the_shortcut_for_plain_tokens_changes_nothing(script, sentences):
    script = [*script, chunk("end", finish="stop"), DONE]
    one_by_one = relayed_reads([wire([step]) for step in script], sentences)
    at_once = relayed(wire(script), sentences=sentences)
    assert [deltas(one_by_one, index) for index in (0, 1)] == [deltas(at_once, index) for index in (0, 1)]
    assert len(one_by_one) == len(at_once)
    assert {chunk["model"] for chunk in one_by_one[:-1]} == {"voice"}


def test_held_text_gets_its_own_chunk_before_a_tool_call():
    script = [chunk("One moment"), chunk(", please", tool_calls=CALL), chunk(finish="tool_calls"), DONE]
    text, call, finish = choices(relayed(wire(script), sentences=True))
    assert text["delta"] == {"content": "One moment, please"}
    assert call["delta"] == {"tool_calls": CALL}
    assert finish["finish_reason"] == "tool_calls"


def test_held_text_gets_its_own_chunk_before_the_finish():
    *_, text, finish = choices(relayed(wire([chunk("It is **fi"), chunk("ne", finish="length"), DONE])))
    assert text["delta"]["content"].endswith("ne")
    assert text["finish_reason"] is None
    assert (finish["delta"], finish["finish_reason"]) == ({}, "length")


def test_what_shares_a_chunk_with_held_text_is_not_lost():
    script = [chunk("*", role="assistant"), chunk("*", logprobs={"content": [1]}), chunk(reasoning="hm"), DONE]
    role, logprobs, reasoning, *_ = choices(relayed(wire(script)))
    assert role["delta"] == {"role": "assistant", "content": ""}
    assert logprobs["logprobs"] == {"content": [1]}
    assert reasoning["delta"] == {"reasoning": "hm"}


def test_several_choices_in_one_chunk():
    both = {"choices": chunk("*A*", finish="stop")["choices"] + chunk("*B*", index=1, finish="stop")["choices"]}
    chunks = relayed(wire([both, DONE]))
    assert (text_of(chunks, 0), text_of(chunks, 1)) == ("A", "B")


def test_a_missing_finish_reason_or_done_is_supplied():
    assert choices(relayed(wire([chunk(tool_calls=CALL), DONE]), details=True))[-1]["finish_reason"] == "tool_calls"
    assert relayed(wire([chunk("Hi", finish="stop")]).rstrip())[-1] == "[DONE]"


@pytest.mark.parametrize("ending", [b"", b"data: {oops\n", b"data: " + b"x" * MAX_EVENT_BYTES], ids=len)
def test_a_broken_stream_gives_its_held_text_and_then_an_error(ending):
    chunks = relayed(wire([chunk("Half a sent"), ending]), sentences=True)
    assert deltas(chunks) == ["Half a sent"]
    assert chunks[-1]["error"]["code"] == "engine_error"


@given(st.lists(markdown, min_size=1, max_size=3), st.booleans())
def test_scores_are_those_of_the_whole_text_however_often_tool_calls_flush_it(texts, calls_last):
    script = [step for text in texts for step in (chunk(text), chunk(tool_calls=CALL))]
    chunks = relayed(wire([*script[: None if calls_last else -1], chunk(finish="stop"), DONE]), details=True)
    assert choices(chunks)[-1]["sayable"]["scores"] == {
        "raw": sayable.score("".join(texts)).as_dict(),
        "spoken": sayable.score(text_of(chunks)).as_dict(),
    }
