"""The embedded engine: that its batching computes what transformers and PEFT do, and what it offers over HTTP."""

import subprocess
import sys

import peft
import pytest
import torch
import transformers

from sayable.errors import SayableError
from sayable_server.embedded.cache import Memory, PrefixCache
from sayable_server.embedded.model import BatchedModel, Work
from tests.support.calls import ask, open_call, post, read_until
from tests.support.servers import SMALL_MODEL

SIZES = {
    "vocab_size": 64,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.2,
}


def tiny(folder, kind, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES, **options)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder / "base")
    return str(folder / "base")


def adapted(base, folder, **options):
    network = transformers.AutoModelForCausalLM.from_pretrained(base)
    reference = peft.get_peft_model(network, peft.LoraConfig(r=4, init_lora_weights=False, **options)).eval()
    reference.save_pretrained(folder)
    return reference


@pytest.mark.parametrize(
    ("kind", "options"),
    [("llama", {}), ("qwen3", {}), ("mistral", {"sliding_window": 5})],
    ids=lambda value: value or "",
)
@torch.inference_mode()
def test_a_mixed_batch_gives_each_sequence_the_logits_it_gets_alone(tmp_path, kind, options):
    base = tiny(tmp_path, kind, **options)
    model = BatchedModel(base, "cpu", "float32")
    first = adapted(base, tmp_path / "a", target_modules="all-linear", lora_alpha=16)
    second = adapted(
        base, tmp_path / "b", target_modules=["v_proj"], use_rslora=True, alpha_pattern={"1.self_attn.v_proj": 2}
    )
    plain, shared = transformers.AutoModelForCausalLM.from_pretrained(base), model.read_lora(tmp_path / "a")
    references, loras = [plain, first, first, second], [None, shared, shared, model.read_lora(tmp_path / "b")]
    memories = [Memory(("any", None)) for _ in loras]

    for lengths in ([7, 3, 1, 9], [1, 6, 1, 1], [1, 1, 300, 2], [1, 1, 1, 1]):
        tokens = [torch.randint(64, (length,)).tolist() for length in lengths]
        logits = model.logits([Work(*work) for work in zip(tokens, memories, loras, strict=True)])
        for row, memory, reference in zip(logits, memories, references, strict=True):
            torch.testing.assert_close(row, reference(torch.tensor([memory.tokens])).logits[0, -1], atol=1e-3, rtol=0)


@torch.inference_mode()
def test_a_prefix_is_reused_only_by_its_own_adapter_and_within_the_limit(tmp_path):
    model, cache = BatchedModel(tiny(tmp_path, "llama"), "cpu", "float32"), PrefixCache(100_000)

    def run(owner, prompt):
        memory = Memory((owner, None))
        cache.fill(memory, prompt, running=[])
        reused = len(memory.tokens)
        logits = model.logits([Work(prompt[reused:], memory, None)])
        cache.keep(memory)
        return reused, logits

    run("a", [1, 2, 3, 4])
    (reused, warm), (not_reused, cold) = run("a", [1, 2, 3, 9, 9]), run("b", [1, 2, 3, 9, 9])
    assert (reused, not_reused) == (3, 0)
    torch.testing.assert_close(warm, cold)
    assert run("a", [1, 2, 3, 4])[0] == 0  # There is room for only one.
    assert run("a", [1, 2, 3, 4])[0] == 3


def test_attention_that_it_cannot_compute_is_refused(tmp_path):
    with pytest.raises(SayableError, match="Use vLLM"):
        BatchedModel(tiny(tmp_path, "gemma2"), "cpu", "float32")


def test_a_failure_is_logged_without_its_message_and_a_failed_start_without_a_traceback():
    script = """
from sayable_server.embedded import __main__ as engine
from sayable_server.errors import unexpected

def load(args):
    unexpected(KeyError(input()))
    raise AssertionError("Torch not compiled with CUDA enabled")

engine._load = load
engine.main()
"""
    command = [sys.executable, "-c", script, "a-model", "--port", "0"]
    log = subprocess.run(command, input="marzipan", capture_output=True, text=True).stderr
    assert "KeyError" in log
    assert "marzipan" not in log
    assert log.endswith("can't load a-model: Torch not compiled with CUDA enabled\n")


def answer(server, **fields):
    response = post(server, ask("Tell me about cats.", SMALL_MODEL, max_tokens=8) | fields, {"X-Sayable-Repair": "off"})
    assert response.status_code == 200, response.text
    return response.json()


def text(server, **fields):
    return answer(server, **fields)["choices"][0]["message"]["content"]


@pytest.mark.slow
def test_a_second_turn_starts_from_the_first(embedded_server):
    messages = [{"role": "system", "content": "Be brief. " * 60}, {"role": "user", "content": "Hello"}]
    first = answer(embedded_server, messages=messages)
    messages += [first["choices"][0]["message"], {"role": "user", "content": "Go on"}]
    cached = answer(embedded_server, messages=messages)["usage"]["prompt_tokens_details"]["cached_tokens"]
    assert cached >= first["usage"]["prompt_tokens"]


@pytest.mark.slow
def test_a_short_call_does_not_wait_for_a_long_one(embedded_server):
    with open_call(embedded_server, ask("Go", SMALL_MODEL, stream=True, max_tokens=1900, ignore_eos=True)) as long:
        read_until(long, b"content")
        assert text(embedded_server, max_tokens=2)
        assert embedded_server.open_engine_requests() >= 1


@pytest.mark.slow
def test_sampling_fields_have_their_effect(embedded_server):
    server = embedded_server
    # In bfloat16 two tokens often tie, so this asks for words that are beyond doubt.
    hot = {
        "temperature": 2,
        "max_tokens": 4,
        "messages": [{"role": "user", "content": "What is the capital of France?"}],
    }
    likeliest = text(server, **hot | {"temperature": 0})
    assert [text(server, **hot, **narrow) for narrow in ({"top_k": 1}, {"top_p": 0}, {"min_p": 1})] == [likeliest] * 3
    assert (
        text(server, temperature=2, seed=1)
        == text(server, temperature=2, seed=1)
        != text(server, temperature=2, seed=2)
    )
    assert text(server, logit_bias={"2": 100}) == ""  # The token that ends a reply.
    assert answer(server, logit_bias={"2": 100}, min_tokens=3)["usage"]["completion_tokens"] == 4
    rivals = {"temperature": 0, "logit_bias": {"100": 100, "101": 100}, "max_tokens": 16}
    assert len(set(text(server, **rivals, frequency_penalty=2))) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"type": "function", "function": {"name": "f"}}]},
        {"response_format": {"type": "json_object"}},
        {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_what_it_cannot_do_is_refused_with_the_remedy(embedded_server, fields):
    response = post(embedded_server, ask(model=SMALL_MODEL, stream=True) | fields)
    assert response.status_code == 400
    assert response.json()["error"]["param"] in fields
    assert "vLLM" in response.json()["error"]["message"]
