import shutil

import pytest
import torch
import transformers

from sayable.errors import SayableError
from sayable_training import decoding, generation
from sayable_training.generation import LocalModel, encode
from sayable_training.responders import LocalBase, Sampling
from sayable_training.similarity import similarities
from tests.support.tiny_model import make_tiny_model

QUESTIONS = ["Hi", "How do I boil an egg?", "Hi", "Why? " * 30, "What is the tallest hill in Wales?", "Yo"]
PROMPTS = [[{"role": "user", "content": question}] for question in QUESTIONS]


@pytest.fixture(autouse=True)
def exact_arithmetic(monkeypatch):
    monkeypatch.setattr("sayable_training.models.best_dtype", lambda device: torch.float32)


@pytest.mark.parametrize("shape", [{}, {"architecture": "mistral", "sliding_window": 16}], ids=["full", "sliding"])
@pytest.mark.parametrize("prompts", [PROMPTS, PROMPTS[:1]], ids=["batch", "one"])
def test_greedy_replies_match_transformers(tmp_path, shape, prompts):
    name = make_tiny_model(tmp_path, **shape)
    local = LocalModel.load(name)
    plain = transformers.AutoModelForCausalLM.from_pretrained(name)
    for prompt, reply in zip(prompts, local.generate(prompts, temperature=0, max_tokens=70), strict=True):
        tokens = torch.tensor([encode(local.tokenizer, prompt)])
        expected = plain.generate(tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=70, do_sample=False)
        assert reply.tokens == expected[0, tokens.shape[1] :].tolist()


def test_a_reply_depends_on_its_seed_and_prompt_but_not_on_its_batch(model, monkeypatch):
    local = LocalModel.load(model)
    together = local.generate(PROMPTS, max_tokens=100)
    assert together[0] != together[2]
    assert together != local.generate(PROMPTS, max_tokens=100, seed=1)
    assert together[4:] == local.generate(PROMPTS[4:], max_tokens=100)
    monkeypatch.setattr(generation, "MAX_BATCH_ROWS", 1)
    assert together == local.generate(PROMPTS, max_tokens=100)


def test_only_replies_that_run_out_of_tokens_are_cut_off(model):
    replies = LocalModel.load(model).generate(PROMPTS * 8, temperature=2, max_tokens=60)
    assert {reply.cut_off for reply in replies} == {True, False}
    assert all(len(reply.tokens) == 60 for reply in replies if reply.cut_off)
    assert all(reply.tokens.index(1) == len(reply.tokens) - 1 for reply in replies if not reply.cut_off)


def test_tokens_are_drawn_in_proportion_to_their_probability():
    logits = torch.tensor([0.0, 0.1, 0.0, 0.3, 0.6, 0.0]).log().expand(1000, -1)
    tokens = decoding._pick(logits, (torch.arange(1000) + 0.5) / 1000, temperature=1)
    assert tokens.bincount(minlength=6).tolist() == [0, 100, 0, 300, 600, 0]


def test_mistakes_are_named(model, tmp_path):
    with pytest.raises(SayableError, match="can't load"):
        LocalModel.load(str(tmp_path / "missing"))
    with pytest.raises(SayableError, match=r"no adapter_config\.json"):
        LocalModel.load(model, tmp_path)
    with pytest.raises(SayableError, match="no room for a reply of 256"):
        LocalModel.load(model).generate([[{"role": "user", "content": "a" * 4000}]])
    with pytest.raises(SayableError, match="don't fit the model's 4096"):
        LocalModel.load(model).generate(PROMPTS, max_tokens=5000)
    weights = shutil.copytree(model, tmp_path / "cut") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(SayableError, match="are damaged"):
        LocalModel.load(str(weights.parent))


def test_one_endless_call_does_not_stop_a_job(model, capsys):
    endless = [{"role": "user", "content": "a" * 5000}]
    prompts = [endless, [*endless, {"role": "assistant", "content": "So."}, *PROMPTS[1]], PROMPTS[1]]
    answers = dict(LocalBase(model).stream(prompts, Sampling(temperature=0, max_tokens=4), "Asking"))
    assert answers[0].text == "" != answers[1].text == answers[2].text
    assert "1 prompts are too long" in capsys.readouterr().err


@pytest.mark.slow
def test_similarity_follows_meaning():
    reference = "Boil the egg for seven minutes."
    texts = [reference, "Cook the egg in boiling water for 7 minutes.", "Oslo is in Norway. " * 500, ""]
    same, paraphrase, unrelated, empty = similarities(texts, [reference] * 4)
    assert same == pytest.approx(1, abs=1e-4)
    assert paraphrase > 0.8
    assert max(unrelated, empty) < 0.2
