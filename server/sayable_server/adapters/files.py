"""What a push consists of: a name, and the two files of a PEFT folder that an engine needs."""

import re
from typing import Literal

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
NAME_RULE = (
    "An adapter's name has up to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit."
)

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
PROBES = "probes"  # The form's field for a file of the gate's prompts.
NO_PICKLES = (
    "Only safetensors weights are accepted, because loading a pickle can run code. "
    "Save the adapter with PEFT's save_pretrained(safe_serialization=True)."
)

# The checks that an operator may overrule: the base model's name, the change in output, and the gate.
Check = Literal["base", "effect", "gate"]
