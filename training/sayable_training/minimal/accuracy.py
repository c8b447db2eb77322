"""How often, and by how much, adapters prefer the chosen side of held-out pairs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

import torch

from sayable_training.data import Example
from sayable_training.decoding import Tokens
from sayable_training.generation import encode
from sayable_training.models import Model, Tokenizer, attach_adapter, load_model, load_tokenizer
from sayable_training.passes import lay_out, passes
from sayable_training.pipeline.stage import RESULTS
from sayable_training.progress import Progress
from sayable_training.tables import markdown

FORMAT = 1
_PASS_TOKENS = 2048


@dataclass(frozen=True)
class Preference:
    pairs: int
    accuracy: float
    margin: float


Results = dict[str, dict[str, Preference]]  # by run, then by rule


def compare(
    base: str, start: Path | None, adapters: Mapping[str, Path], pairs: Sequence[Example], beta: float
) -> Results:
    """A pair's margin is DPO's: `beta` times what the chosen side's lead has gained since `start`."""
    tokenizer, model = load_tokenizer(base), load_model(base)
    sides = [_encoded(tokenizer, pair, side) for pair in pairs for side in (pair.chosen, pair.rejected)]
    groups = {
        rule: [i for i, pair in enumerate(pairs) if pair.rule == rule] for rule in sorted({p.rule or "" for p in pairs})
    }
    groups["all"] = list(range(len(pairs)))
    results = {}
    with Progress("Held-out pairs", len(adapters)) as progress:
        before = _leads(model, start, sides)
        for name, adapter in adapters.items():
            margins = (beta * (_leads(model, adapter, sides) - before)).tolist()
            results[name] = {rule: _preference([margins[i] for i in group]) for rule, group in groups.items()}
            progress.advance()
    return results


def _preference(margins: list[float]) -> Preference:
    return Preference(len(margins), fmean(margin > 0 for margin in margins), fmean(margins))


def _encoded(tokenizer: Tokenizer, pair: Example, reply: str | None) -> tuple[Tokens, int]:
    """The whole exchange as training saw it, and how many of its tokens are the reply."""
    whole = tokenizer.apply_chat_template([*pair.prompt, {"role": "assistant", "content": reply}], return_dict=False)
    return tuple(whole), len(whole) - len(encode(tokenizer, pair.prompt))


@torch.no_grad()
def _leads(base: Model, adapter: Path | None, sides: list[tuple[Tokens, int]]) -> torch.Tensor:
    """For each pair, the chosen side's log-probability less the rejected side's."""
    model = attach_adapter(base, adapter) if adapter else base
    totals = []
    for taken in passes(range(len(sides)), [tokens for tokens, _ in sides], _PASS_TOKENS):
        rows, counts = zip(*(sides[index] for index in taken), strict=True)
        inputs, places = lay_out(base, [row[:-1] for row in rows], counts)
        logits = model(**inputs).logits.flatten(0, 1)[places].float()
        tokens = torch.tensor([token for row, count in zip(rows, counts, strict=True) for token in row[-count:]])
        losses = torch.nn.functional.cross_entropy(logits, tokens.to(logits.device), reduction="none")
        totals += [-part.sum() for part in losses.split(list(counts))]
    if adapter:
        model.unload()
    return torch.stack(totals[::2]) - torch.stack(totals[1::2])


def write_results(results: Results, steps: Mapping[str, int], folder: Path) -> str:
    """As JSON and as Markdown. Returns the latter."""
    folder.mkdir(exist_ok=True)
    runs = {
        name: {"steps": steps[name], "rules": {k: asdict(v) for k, v in own.items()}} for name, own in results.items()
    }
    (folder / "results.json").write_text(json.dumps({"format": FORMAT, "runs": runs}, indent=2) + "\n")
    header = ["Run", "Steps", *(f"{rule} ({each.pairs})" for rule, each in next(iter(results.values())).items())]
    rows = [
        [name, steps[name], *(f"{each.accuracy:.1%} {each.margin:+.2f}" for each in own.values())]
        for name, own in results.items()
    ]
    text = f"Preference accuracy and mean margin on held-out pairs, by rule:\n\n{markdown(header, rows)}"
    (folder / RESULTS).write_text(text + "\n", encoding="utf-8")
    return text
