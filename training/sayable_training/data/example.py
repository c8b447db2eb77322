"""The one form that every kind of row is read into."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

Message = dict[str, str]  # `role` and `content`, as chat templates and TRL take them


@dataclass(frozen=True)
class Example:
    """One moment at which the agent has to speak, with what it said or should say, where that is known."""

    prompt: list[Message]  # at most one system message, first; then turns that alternate and end with the user's
    completion: str | None = None
    chosen: str | None = None
    rejected: str | None = None
    conversation: str = ""  # examples that share it never land on both sides of a split
    category: str | None = None
    margin: float = 0.0  # how clearly `chosen` beat `rejected`, usually from 0 to 1
    labelled_by: str | None = None  # who or what chose, such as "listeners"
    rule: str | None = None  # the one grammatical feature in which the sides of a minimal pair differ

    @property
    def question(self) -> str:
        """What the user said last."""
        return self.prompt[-1]["content"]

    @property
    def reference(self) -> str | None:
        """The best known answer."""
        return self.chosen or self.completion

    def as_row(self) -> dict[str, object]:
        """The example in TRL's conversational fields, which `load_examples` reads back unchanged."""
        replies = {"completion": self.completion, "chosen": self.chosen, "rejected": self.rejected}
        labels: dict[str, object] = {"conversation_id": self.conversation, "category": self.category}
        labels |= {"margin": self.margin, "labelled_by": self.labelled_by, "rule": self.rule}
        return {
            "prompt": self.prompt,
            **{field: [{"role": "assistant", "content": text}] for field, text in replies.items() if text},
            **{field: value for field, value in labels.items() if value},
        }


def with_system_prompt(prompt: Sequence[Message], text: str) -> list[Message]:
    """Add `text` to the prompt's system message, which may hold facts that the reply needs, or give it one."""
    if prompt[0]["role"] == "system":
        return [{"role": "system", "content": f"{prompt[0]['content']}\n\n{text}"}, *prompt[1:]]
    return [{"role": "system", "content": text}, *prompt]


def digest(*parts: object) -> str:
    """A short name for JSON values that is the same in every run."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
