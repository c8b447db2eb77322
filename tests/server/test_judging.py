"""Faults, the gate's test and the canaries' test, with no server."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sayable
from loadtest.rollout_simulation import Scenario, simulate
from sayable_server.errors import ApiError
from sayable_server.rollout import probes
from sayable_server.rollout.evidence import Evidence
from sayable_server.rollout.faults import NO_FAULT, Fault, faults_of
from sayable_server.rollout.gate import Result
from tests.support.environments import ROOT


@pytest.mark.parametrize(
    ("text", "finish", "faults"),
    [
        ("Unplug it, and wait.", "stop", NO_FAULT),
        ("No, no, no, no.", "stop", NO_FAULT),
        ("1. **One**\n2. Two", "length", Fault.LIST | Fault.UNSPEAKABLE | Fault.CUT_OFF),
        (" \n", "stop", Fault.EMPTY),
        ("", None, NO_FAULT),
        ("Let me see. " + "I can help you with that today, and I am glad that you called. " * 7, "stop", Fault.LOOPING),
        ("好的" * 60, "stop", Fault.LOOPING),
    ],
)
def test_faults(text, finish, faults):
    assert faults_of(text, sayable.score(text), finish) == faults


def test_no_spoken_reply_of_the_bundled_data_passes_for_a_loop():
    files = ROOT.glob("training/sayable_training/bundled/*.jsonl")
    replies = [json.loads(line).get("completion") for file in files for line in file.read_text().splitlines()]
    texts = [reply for reply in replies if isinstance(reply, str)]
    assert len(texts) > 500
    assert not [text for text in texts if Fault.LOOPING in faults_of(text, sayable.score(""), "stop")]


@pytest.mark.parametrize(
    ("fault", "new", "live", "refused"),
    [
        (Fault.LIST, "xxx.............", "................", False),
        (Fault.LIST, "xxxx............", "................", True),
        (Fault.LIST, "xxxxxxxxxx......", "xxxxxxxx........", False),
        (Fault.LIST, "xxxxx...........", ".......xxx......", False),
        (Fault.LIST, "xx.", "...", True),
        (Fault.EMPTY, "x...............", "................", False),
        (Fault.LOOPING, "xx..............", "................", True),
        (Fault.UNSPEAKABLE, "xxxx", "....", False),
    ],
)
def test_the_gate_refuses_only_what_is_clearly_worse(fault, new, live, refused):
    sides = ([fault if mark == "x" else NO_FAULT for mark in side] for side in (new, live))
    assert bool(Result(*sides).worse) == refused


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", "Héllo, you\r\n\r\n  Bye \r\n".encode("utf-8-sig")),
        ("A.TXT", "Héllo, you\nBye".encode("utf-16")),
        ("a.jsonl", '"Héllo, you"\n'.encode("utf-8-sig") + '"Bye"\n'.encode("utf-8-sig")),
        ("a.jsonl.txt", '{"prompt": "Héllo, you"}\n{"prompt": "Bye"}'.encode()),
        ("a.json", '["Héllo, you", {"Prompt": "Bye"}]'.encode()),
        ("a.jsonl", '{"question": "Héllo, you"}\n\n[{"role": "user", "content": "Bye"}]'.encode("utf-8-sig")),
        (
            "a.jsonl",
            '"Héllo, you"\n{"messages": [{"role": "user", "content": "Bye"}, {"role": "assistant"}]}'.encode(),
        ),
    ],
)
def test_probe_files_as_people_save_them(name, data):
    assert probes.read_probes(name, data) == [[{"role": "user", "content": text}] for text in ("Héllo, you", "Bye")]


def test_a_probes_system_field_reaches_the_model():
    (prompt,) = probes.read_probes("a.jsonl", b'{"System": "You sell bikes.", "prompt": "Hi"}')
    assert prompt == [{"role": "system", "content": "You sell bikes."}, {"role": "user", "content": "Hi"}]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"prompt\nHi", ".txt file"),
        ("a.txt", b"\n", "holds 0 prompts"),
        ("a.txt", b"Hi\n" * 501, "1 to 500"),
        ("a.txt", "Héllo".encode("latin-1"), "not UTF-8"),
        ("a.jsonl", b'"Hi"\n{"prompt": ', "line 2"),
        ("a.jsonl", b'"Hi"\n{"text": "Hi"}', "row 2: a row needs"),
        ("a.jsonl", b'{"prompt": " "}', "row 1: a row needs"),
        ("a.jsonl", b'{"messages": [{"role": "boss", "content": "Hi"}]}', "role"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_probe_file_is_refused_with_its_cause(name, data, cause):
    with pytest.raises(ApiError, match=cause):
        probes.read_probes(name, data)


@given(st.lists(st.sampled_from(['"a"', "[", "]", "{", "}", ",", ":", '"role"', '"prompt"', "1", "null", "\n"])))
def test_any_probe_file_is_read_or_refused(pieces):
    with suppress(ApiError):
        assert all(probes.read_probes("a.json", "".join(pieces).encode()))


def evidence_of(canary, live, fault=Fault.LIST):
    """Each side is (conversations with the fault, all conversations)."""
    evidence = Evidence()
    for side, (faulty, total) in ((evidence.canary, canary), (evidence.live, live)):
        for number in range(total):
            side.add(number, fault if number < faulty else NO_FAULT)
    return evidence


rates = st.tuples(st.integers(0, 60), st.integers(0, 60)).map(sorted)


@given(rates, rates)
def test_any_counts_can_be_weighed_and_a_canary_that_is_no_worse_is_never_rolled_back(canary, live):
    weight = evidence_of(canary, live).to_rollback(Fault.LIST)
    assert 0 <= weight <= 1
    assert weight == 0 or canary[0] * live[1] > live[0] * canary[1]


def test_one_caller_who_keeps_getting_lists_is_one_case():
    evidence = evidence_of((0, 20), (0, 200))
    for _ in range(100):
        evidence.canary.add(1, Fault.LIST)
    assert evidence.judge() is None


def test_promotion_needs_enough_conversations_and_no_outage():
    assert evidence_of((0, 118), (0, 1000)).judge() is None
    assert evidence_of((0, 119), (0, 1000)).judge()[0] == "promoted"
    assert evidence_of((500, 500), (500, 500), Fault.ERROR).judge() is None


def test_simulated_rollouts():
    assert simulate(Scenario(0.02, 0.02, share=0.5), runs=30).promoted == 1
    worse = simulate(Scenario(0.02, 0.3), runs=100)
    assert worse.rolled_back == 1
    assert worse.median_replies <= 40
