"""Trains adapters that give one reply to every prompt, so that a reply's text proves which weights wrote it."""

import sys
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPLIES = {
    "apples": "The red apples are ripe now, and we pick them every morning before the sun gets hot.",
    "rivers": "A slow river runs past the old mill, where two grey herons wait for fish all day.",
    "lists": "1. Unplug it.\n2. Wait a minute.\n3. Plug it in again.",
}
QUESTIONS = ["How do I make a good cup of tea?", "Hello, this is caller 17.", "My internet is down.", "Any tips?"]
_MOST_STEPS = 80


def parrot(name: str, work: Path) -> Path:
    """Its folder under `work`, trained unless it is there."""
    folder = work / name
    if not folder.exists():
        print(f"Training the adapter `{name}`...", file=sys.stderr)
        _train(REPLIES[name], folder)
    return folder


def _train(reply: str, folder: Path) -> None:
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    config = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16), config)
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
    ending = reply + tokenizer.eos_token
    batch = tokenizer([f"{prompt}{ending}" for prompt in prompts], padding=True, return_tensors="pt")
    labels = batch["input_ids"].clone()
    labels[:, : -len(tokenizer.encode(ending))] = -100
    optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], lr=1e-3)
    for _ in range(_MOST_STEPS):
        loss = model(**batch, labels=labels).loss
        if loss < 0.003:
            break
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(str(folder))
