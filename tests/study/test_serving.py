import asyncio
import os
import sys
from contextlib import AsyncExitStack

import httpx
import pytest
from aiohttp.test_utils import TestClient, TestServer

from sayable.cli import main
from sayable_training.study.audio import Audio
from sayable_training.study.journal import open_journal, read_judgments
from sayable_training.study.judgment import CRITERIA, Pair
from sayable_training.study.schedule import Design
from sayable_training.study.trials import Study
from sayable_training.study.voices import RemoteVoice
from sayable_training.study.web import make_app
from tests.study.studies import pair, said, speech_server, study_process, wav_of, write_lines

ANSWER = {"choice": 1, "margin": "slightly", "reason": "clear"}


@pytest.fixture
def speech(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYABLE_CACHE_DIR", str(tmp_path / "cache"))
    with speech_server() as server:
        yield server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "judgments.jsonl"


@pytest.fixture
async def start(speech, out):
    """Starts a study, after stopping the one before."""
    async with AsyncExitStack() as running:

        async def start(pairs, key=None, **design):
            await running.aclose()
            audio = Audio(RemoteVoice(speech.url, "tts-1", "alloy"))
            running.callback(audio.close)
            study = Study(pairs, Design(**{"check_every": 0} | design), running.enter_context(open_journal(out)), audio)
            return await running.enter_async_context(TestClient(TestServer(make_app(study, key))))

        yield start


async def next_trial(client, rater="r1"):
    return await (await client.post("/api/trials", json={"rater": rater})).json()


async def listen(client, trial):
    clips = [await client.get(f"/api/trials/{trial['ticket']}/clips/{number}") for number in range(3)]
    await asyncio.sleep(0.035)
    return [said(await clip.read()) for clip in clips]


async def submit(client, trial, **changes):
    return (await client.post(f"/api/trials/{trial['ticket']}", json=ANSWER | changes)).status


async def test_raters_at_once_get_random_sides_and_their_answers_land_on_the_right_reply(start, out):
    client = await start([pair(number) for number in range(4)])

    async def rate(rater):
        while (trial := await next_trial(client, rater))["ticket"]:
            red = (await listen(client, trial)).index("Use the red wire.")
            assert await submit(client, trial, choice=red, false_information=[3 - red]) == 200

    await asyncio.gather(*(rate(f"r{number}") for number in range(8)))
    saved = read_judgments(out)
    assert len(saved) == len(out.read_text().splitlines()) == 32
    assert {(one.chosen.config, one.false_information) for one in saved} == {("tuned", ("b",))}
    assert {one.first for one in saved} == {"a", "b"}


async def test_listening_sends_nothing_that_tells_the_replies_apart(start):
    client = await start([pair()])
    trial = await next_trial(client)
    assert trial == {"ticket": trial["ticket"], "mode": "listen", "done": 0, "total": 1, "skipped": 0}
    assert trial["ticket"] != (await next_trial(client, "r2"))["ticket"]
    clips = [await client.get(f"/api/trials/{trial['ticket']}/clips/{number}") for number in (1, 2)]
    first, second = ({name: value for name, value in clip.headers.items() if name != "Date"} for clip in clips)
    assert first == second
    assert not {"Etag", "Last-Modified", "Content-Disposition"} & {name.title() for name in first}


async def test_an_answer_is_refused_until_the_clips_could_have_played(start, speech, out):
    speech.speak = lambda text: wav_of(text, seconds=60 if "socket 1" in text else 0.01)
    client = await start([pair(0)])
    trial = await next_trial(client)
    await client.get(f"/api/trials/{trial['ticket']}/clips/1")
    await asyncio.sleep(0.035)
    assert await submit(client, trial) == 409

    client = await start([pair(1)])
    trial = await next_trial(client)
    await listen(client, trial)
    assert await submit(client, trial) == 409
    assert read_judgments(out) == []


async def test_a_repeated_submission_counts_once_even_across_a_restart(start, out):
    client = await start([pair(0), pair(1)])
    trial, again = await asyncio.gather(next_trial(client), next_trial(client, " R1 "))
    assert trial == again
    await listen(client, trial)
    assert await asyncio.gather(*(submit(client, trial) for _ in range(5))) == [200] * 5
    unsaved = await next_trial(client)

    client = await start([pair(0), pair(1)])
    assert (await submit(client, trial, choice=2), await submit(client, unsaved)) == (200, 410)
    assert len(out.read_text().splitlines()) == (await next_trial(client, "R1"))["done"] == 1


async def test_a_full_disk_isnt_acknowledged_and_the_answer_can_be_sent_again(start, out, monkeypatch):
    client = await start([pair()], modes=("read",))
    trial = await next_trial(client)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: os.close(-1))
        assert await submit(client, trial) == 503
    assert (await submit(client, trial), len(out.read_text().splitlines())) == (200, 1)


async def test_a_bad_answer_is_refused(start, out):
    client = await start([pair()], modes=("read",), ratings=True)
    trial = await next_trial(client)
    good = {name: next(iter(options)) for name, options in CRITERIA.items()}
    faults = [{"choice": 0}, {"margin": "a bit"}, {"reason": " "}, {"reason": "x" * 2001}, {"reason": "\ud83d"}]
    faults += [{"false_information": [3]}, {"ratings": None}, {"ratings": [good, good | {"length": "vast"}]}]
    for fault in faults:
        assert await submit(client, trial, **{"ratings": [good, good]} | fault) == 400, fault
    assert await submit(client, trial, reason="x" * 100_000) == 413
    for name in ("", "x" * 65, "a\x1b[2J"):
        assert (await client.post("/api/trials", json={"rater": name})).status == 400
    assert read_judgments(out) == []


@pytest.mark.parametrize("fault", [400, 500, b"<html>", wav_of("", seconds=0)], ids=["400", "500", "page", "silence"])
async def test_a_failed_synthesis_skips_that_pair_with_a_message(start, speech, capsys, fault):
    speech.speak = lambda text: fault if text == "Unsayable." else wav_of(text)
    client = await start([pair(a="Unsayable.")])
    assert await next_trial(client) == {"ticket": None, "done": 0, "total": 0, "skipped": 1}
    assert "Skipped pair" in capsys.readouterr().err


async def test_an_outage_skips_nothing(start, speech):
    client = await start([pair()])
    speech.speak = lambda text: 503
    assert (await client.post("/api/trials", json={"rater": "r1"})).status == 503
    speech.speak = wav_of
    assert (await next_trial(client))["total"] == 1


async def test_each_text_is_spoken_once_and_with_its_own_key(start, speech, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-service")
    monkeypatch.setenv("SAYABLE_SPEECH_KEY", "for-speech")
    for _ in range(2):
        client = await start([pair()])
        await asyncio.gather(*(next_trial(client, rater) for rater in ("r1", "r2", "r3")))
    sent = [(one["path"], one["model"], one["voice"], one["response_format"], one["key"]) for one in speech.requests]
    assert sent == [("/v1/audio/speech", "tts-1", "alloy", "wav", "Bearer for-speech")] * 3


async def test_a_conversation_is_heard_without_its_system_prompt(start):
    turns = {"system": "Be brief.", "assistant": "Hello, **friend**.", "user": "Why?"}
    client = await start([Pair([{"role": role, "content": text} for role, text in turns.items()], pair().a, pair().b)])
    assert (await listen(client, await next_trial(client)))[0] == "Assistant: Hello, friend.\nCaller: Why?"


async def test_with_no_key_only_the_studys_own_page_is_answered(start):
    client = await start([pair()], modes=("read",))
    own = {"Host": f"localhost:{client.port}", "Origin": f"http://localhost:{client.port}"}
    assert (await client.post("/api/trials", json={"rater": "r1"}, headers=own)).status == 200
    for foreign in ({"Origin": "http://localhost:1"}, {"Host": "site.example"}, {"Sec-Fetch-Site": "cross-site"}):
        assert (await client.post("/api/trials", json={"rater": "r1"}, headers=foreign)).status == 403
    assert (await client.post("/api/trials", data='{"rater": "r1"}')).status == 415
    assert "frame-ancestors 'none'" in (await client.get("/")).headers["Content-Security-Policy"]


async def test_a_key_guards_every_route_but_the_page(start):
    client = await start([pair()], key="open sesame")
    routes = [
        ("GET", "study"),
        ("POST", "raters"),
        ("POST", "trials"),
        ("POST", "trials/x"),
        ("GET", "trials/x/clips/1"),
    ]
    for method, route in routes:
        assert (await client.request(method, f"/api/{route}", headers={"Authorization": "Bearer open"})).status == 401
    assert (await client.get("/api/study", headers={"Authorization": "Bearer open%20sesame"})).status == 200
    assert (await client.get("/")).status == 200


def test_the_command_refuses_what_cant_work_before_a_rater_comes(tmp_path, speech, capsys, monkeypatch):
    monkeypatch.delenv("SAYABLE_STUDY_KEY", raising=False)
    pairs = write_lines(tmp_path / "pairs.jsonl", [pair()])
    speech.speak = lambda text: 401
    for flags, message in [
        (["--host", "0.0.0.0"], "Put an access key in SAYABLE_STUDY_KEY"),
        (["--speech-url", speech.url], "refused the API key in SAYABLE_SPEECH_KEY"),
        (["--out", str(pairs)], "not a judgment"),
        (["--mode", "read", "--port", str(speech.server_port)], "can't listen"),
    ]:
        assert main(["study", "serve", str(pairs), *flags]) == 1
        assert message in capsys.readouterr().err


def test_a_kill_loses_no_saved_judgment_and_serving_loads_nothing_heavy(tmp_path, monkeypatch):
    for heavy in ("torch", "scipy", "openai"):
        (tmp_path / f"{heavy}.py").write_text("raise RuntimeError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    pairs = write_lines(tmp_path / "pairs.jsonl", [pair(number) for number in range(3)])
    for done in range(2):
        with study_process(pairs, "--mode=read") as study, httpx.Client(base_url=study.url, trust_env=False) as http:
            trial = http.post("api/trials", json={"rater": "r1"}).json()
            assert trial["done"] == done
            http.post(f"api/trials/{trial['ticket']}", json=ANSWER).raise_for_status()
    assert len(read_judgments(tmp_path / "pairs.judgments.jsonl")) == 2


def test_without_piper_the_remedy_is_named_and_no_file_is_left(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "piper", None)
    assert main(["study", "serve", str(write_lines(tmp_path / "pairs.jsonl", [pair()]))]) == 1
    assert "pip install '.[piper]'" in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["pairs.jsonl"]
