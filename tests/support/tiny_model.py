"""A chat model with random weights, small enough to make on the spot and train in a second."""

import string

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


def make_tiny_model(folder, architecture="llama", **overrides):
    """Saves the model in `folder` and returns the name to load it by. Each character is one token."""
    vocabulary = {token: number for number, token in enumerate(["<|start|>", "<|end|>", "<|odd|>", *string.printable])}
    characters = Tokenizer(models.WordLevel(vocabulary, unk_token="<|odd|>"))
    characters.pre_tokenizer = pre_tokenizers.FixedLength(1)
    characters.decoder = decoders.Fuse()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=characters,
        bos_token="<|start|>",
        eos_token="<|end|>",
        pad_token="<|end|>",
        unk_token="<|odd|>",
        chat_template=TEMPLATE,
    )
    settings = {
        "vocab_size": len(vocabulary),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 4096,
        "initializer_range": 0.2,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": 1,
    }
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **settings | overrides)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
