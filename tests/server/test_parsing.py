"""Metrics of grammar from a sample of live replies."""

from unittest.mock import Mock

import pytest

import sayable
from sayable_server.metrics import Metrics, State
from sayable_server.parsing import sampler
from sayable_server.route import Route
from tests.support.calls import ask, stream
from tests.support.fake_engine import MODEL, says
from tests.support.parsing import needs_parser
from tests.support.servers import eventually, serve


@needs_parser
def test_replies_are_parsed_apart_and_dropped_when_the_parser_is_stuck(own_engine, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url, "--parse-share", "1") as server:
        own_engine.script = says("Das Gericht prüft den Antrag und die Frist.")
        stream(server, ask())
        own_engine.script = says("Your **claim** was paid. She sat on the mat.")
        stream(server, ask())
        (parser,) = eventually(server.children)
        # At its priority, a busy machine may keep it waiting for long.
        eventually(lambda: server.metric("sayable_parsed_sentences_total") or "parser" in server.log, 600)
        assert server.metric("sayable_parsed_sentences_total", model=MODEL) == 2
        assert server.metric("sayable_passive_sentences_total", version="base") == 1
        assert server.metric("sayable_dependency_depth_sum") == 2 + 3

        parser.suspend()
        for _ in range(sampler.QUEUE_LENGTH + 6):
            stream(server, ask())
        assert eventually(lambda: server.metric("sayable_parses_dropped_total") == 5)  # one is with the parser

        parser.kill()
        server.wait_for("The parser of live replies stopped")
        stream(server, ask())
        assert server.metric("sayable_requests_total", outcome="failed") == 0
        assert "claim" not in server.log


@pytest.mark.parametrize(("share", "taken"), [(None, 3), (0.1, 10), (1, 100)])
def test_the_sample_is_a_share_or_by_default_a_steady_trickle(monkeypatch, share, taken):
    reply = Mock(spoken="Hello.", scores=lambda: [sayable.score("Hello.")] * 2)
    metrics = Metrics([], lambda: State({}, {}))
    monkeypatch.setattr(sampler, "QUEUE_LENGTH", 1)
    observe = sampler.Sampler(share, metrics).observe
    for quarter in range(100):
        monkeypatch.setattr(sampler, "monotonic", lambda now=quarter / 4: now)
        observe(Mock(route=Route("base"), scored=[reply]))
    dropped = metrics.registry.get_sample_value("sayable_parses_dropped_total", {"model": "base", "version": "base"})
    assert 1 + dropped == taken


def test_with_no_parser_the_server_says_how_to_get_one_and_serves(own_engine, tmp_path):
    missing = {"SAYABLE_SPACY_MODEL": "not_installed"}
    with serve(tmp_path, "--upstream", own_engine.url, "--parse-share", "1", env=missing) as server:
        own_engine.script = says("Your claim was paid.")
        stream(server, ask())
        assert "python -m spacy download en_core_web_sm" in server.log
        assert server.children() == []
