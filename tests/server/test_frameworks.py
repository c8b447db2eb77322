"""The examples, on the real LiveKit, Pipecat and OpenAI clients, through a real gateway to a scripted engine."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from tests.support.calls import choices, events, text_of
from tests.support.environments import FRAMEWORKS, ROOT
from tests.support.fake_engine import DONE, MODEL, USAGE, chunk, says
from tests.support.servers import clean_environment, eventually

EXAMPLES = ROOT / "examples"
ON_LOOPBACK = ROOT / "tests" / "support" / "on_loopback.py"


def call(index, day):
    function = {"name": "opening_hours", "arguments": json.dumps({"day": day})}
    return {"index": index, "id": f"call_{index}", "type": "function", "function": function}


class Agent:
    def __init__(self, process, output, errors):
        self.process, self._output, self._errors = process, output, errors

    def type(self, line):
        print(line, file=self.process.stdin, flush=True)

    def wait_to_say(self, text):
        def has_said():
            assert self.process.poll() is None, self._errors.read_text()
            return text in self._output.read_text()

        try:
            eventually(has_said, seconds=120)
        except TimeoutError:
            pytest.fail(f"It said {self._output.read_text()!r}, without {text!r}.\n{self._errors.read_text()}")


@contextmanager
def run_agent(example, gateway, folder):
    python = FRAMEWORKS / "bin" / "python"
    if not python.exists():
        pytest.skip("LiveKit and Pipecat are missing. Build them with: python -m tests.support.environments frameworks")
    command = [python, "-I", ON_LOOPBACK, EXAMPLES / example, "--url", f"{gateway.url}/v1", "--model", MODEL, "--tools"]
    output, errors = folder / "output", folder / "errors"
    with output.open("w") as out, errors.open("w") as err:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=err, text=True, env={})
    try:
        yield Agent(process, output, errors)
        process.stdin.close()
        assert process.wait(60) == 0, errors.read_text()
    finally:
        process.kill()
        process.wait()
    assert not [word for word in ("Refused a connection", "Traceback", "ERROR") if word in errors.read_text()]


@pytest.mark.slow
@pytest.mark.parametrize("example", ["livekit_agent.py", "pipecat_bot.py"])
def test_an_agent_streams_calls_tools_and_interrupts(example, engine, gateway, rise, tmp_path):
    rest_of_greeting = threading.Event()
    engine.script = [*says("**Hello** there. ")[:-3], chunk(". "), rest_of_greeting, *says("We:\n- sell\n- mend")[1:]]
    with run_agent(example, gateway, tmp_path) as agent:
        agent.wait_to_say("Hello there.")  # While the engine is still writing.
        rest_of_greeting.set()
        agent.wait_to_say("mend.\n")
        assert {message["role"] for message in engine.requests[0]["messages"]} == {"system"}

        # Text and two calls in one delta, as an engine under load sends them.
        calls = chunk("Let me *check*.", tool_calls=[call(0, "Monday"), call(1, "Sunday")])
        asked = threading.Event()
        engine.script = [asked, calls, chunk(finish="tool_calls"), {"choices": [], "usage": USAGE}, DONE]
        agent.type("When are you open?")
        eventually(lambda: engine.open_requests == 1)
        engine.script = says("Nine to five, but not on Sunday.")
        asked.set()
        agent.wait_to_say("Let me check.")
        agent.wait_to_say("Nine to five, but not on Sunday.\n")
        request = engine.requests[-1]
        assert request["tools"][0]["function"]["name"] == "opening_hours"
        results = {m["tool_call_id"]: m["content"].strip('"') for m in request["messages"] if m["role"] == "tool"}
        assert results == {"call_0": "nine to five", "call_1": "closed"}

        engine.script = [chunk("It began long ago. "), chunk("Then"), threading.Event()]
        agent.type("Tell me the shop's story.")
        agent.wait_to_say("It began long ago.")
        engine.script = says("Of course. Goodbye.")
        agent.type("Stop, I have to go.")
        agent.wait_to_say("Of course. Goodbye.\n")
        eventually(lambda: engine.open_requests == 0)
        assert rise("sayable_requests_total", outcome="cancelled") == 1
        assert rise("sayable_requests_total", outcome="completed") == 4


def test_the_openai_example_prints_a_sentence_a_line(engine, gateway):
    engine.script = says("**Unplug** it. Then wait a *minute*.")
    command = [sys.executable, ON_LOOPBACK, EXAMPLES / "openai_sdk.py", "How?", "--url", gateway.url, "--model", MODEL]
    printed = subprocess.run(command, env=clean_environment(), capture_output=True, text=True, check=True).stdout
    assert printed == "Unplug it.\nThen wait a minute.\n"


def test_a_request_like_vapis_works_and_its_personal_fields_go_nowhere(engine, gateway):
    assistant = json.loads((EXAMPLES / "vapi_assistant.json").read_text())
    secrets = ["+15555550123", "Marked Name", "marked-token", "marked-call", "+15555550199", "marked-note"]
    customer = {"number": secrets[0], "name": secrets[1]}
    body = {
        "model": MODEL,
        "messages": [
            *assistant["model"]["messages"],
            {"role": "assistant", "content": assistant["firstMessage"]},
            {"role": "user", "content": "What do you sell?"},
        ],
        "temperature": 0.5,
        "max_tokens": assistant["model"]["maxTokens"],
        "stream": True,
        "tools": [],
        "call": {"id": secrets[3], "type": "inboundPhoneCall", "customer": customer},
        "customer": customer,
        "phoneNumber": {"number": secrets[4], "twilioAuthToken": secrets[2]},
        "assistant": {**assistant, "serverUrlSecret": secrets[2]},
        "metadata": {"note": secrets[5], "turns": {"nested": 1}},
        "timestamp": 1700000000000,
    }
    engine.script = says("We sell:\n- **Bikes**\n- **Hel", finish="length")  # Vapi's limit often falls inside markup.
    response = gateway.http.post("/chat/completions", json=body, headers={"x-call-id": secrets[3]})

    chunks = events(response.content)
    assert "Bikes" in text_of(chunks)
    assert not set("*-") & set(text_of(chunks))
    assert all(chunk["choices"] for chunk in chunks[:-1])
    assert choices(chunks)[-1]["finish_reason"] == "length"
    assert engine.requests[-1]["messages"] == body["messages"]
    eventually(lambda: response.headers["x-request-id"] in gateway.log)
    places = [str(engine.requests), str(engine.headers), gateway.log, response.text]
    places += [gateway.http.get(path).text for path in ("/metrics", "/console/summary")]
    places += [path.read_text(errors="replace") for path in gateway.data_dir.rglob("*") if path.is_file()]
    assert not [secret for secret in secrets for place in places if secret in place]
