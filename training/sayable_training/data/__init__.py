"""Transcripts and prompts, read into one form. Nothing here imports torch, so a bad row is reported at once."""

from sayable_training.data.example import Example, Message, with_system_prompt
from sayable_training.data.selection import HELD_OUT, Split, deduplicate, split, stable_order, with_lists
from sayable_training.data.sources import BUNDLED, load_examples, write_examples, write_rows

__all__ = [
    "BUNDLED",
    "HELD_OUT",
    "Example",
    "Message",
    "Split",
    "deduplicate",
    "load_examples",
    "split",
    "stable_order",
    "with_lists",
    "with_system_prompt",
    "write_examples",
    "write_rows",
]
