"""DPO on minimal pairs, beside an SFT baseline and runs that each leave a rule out, all judged rule by rule."""

import itertools
import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import Field, PositiveFloat

from sayable.errors import SayableError
from sayable_training.data import Example, stable_order
from sayable_training.minimal.rules import find_rules
from sayable_training.pipeline import processes
from sayable_training.pipeline.lora_stage import LoraStage
from sayable_training.pipeline.record import read_record, run_recorded
from sayable_training.pipeline.stage import ADAPTER, KEPT, Job, Notes
from sayable_training.progress import say
from sayable_training.stages.dpo import Dpo
from sayable_training.stages.minimal import Minimal
from sayable_training.stages.sft import Sft

DPO, BASELINE = "DPO", "SFT baseline"


class MinimalDpo(Dpo):
    weights: dict[str, PositiveFloat] = Field(default={})  # a rule's share of the training pairs; 1 where not given
    baseline: bool = True
    ablation: bool = False

    def check(self, job: Job) -> None:
        makers = [stage for stage in job.recipe.stages.values() if isinstance(stage, Minimal)]
        names = {rule.name for stage in makers for rule in find_rules(stage.rules)}
        names = names or {example.rule for example in job.examples if example.rule}
        if not names:
            raise SayableError(f"{job.name} needs pairs that have a `rule`. Put a `minimal` stage before it.")
        if unknown := sorted(self.weights.keys() - names):
            raise SayableError(f"{job.name}.weights names {unknown[0]}, but the rules are {', '.join(sorted(names))}.")
        if self.ablation and len(names) < 2:
            raise SayableError(f"{job.name}.ablation leaves one rule out at a time, so it needs two or more.")

    def run(self, job: Job) -> Notes:
        from sayable_training.minimal.accuracy import compare, write_results

        job = replace(job, examples=[example for example in job.examples if example.rule])
        runs = {DPO: _once(super().run, job, DPO, job.examples)}
        if self.baseline:
            chosen = self.mix(self.set_aside(job.examples).train)
            runs[BASELINE] = _once(self._sft(runs[DPO]).run, job, BASELINE, chosen)
        for rule in _by_rule(job.examples) if self.ablation else ():
            if others := [example for example in job.examples if example.rule != rule]:
                runs[f"without {rule}"] = _once(super().run, job, f"without {rule}", others)
        if processes.is_first():
            shutil.copytree(_folder(job.folder, DPO) / ADAPTER, job.folder / ADAPTER, dirs_exist_ok=True)
        tests = [example for example in job.held_out if example.rule]
        if not tests:
            say(f"{job.name}: the held-out data gave no pair, so accuracy can't be measured. Raise held_out.")
        if not (tests and processes.is_first()):
            return runs[DPO]
        adapters = {name: _folder(job.folder, name) / ADAPTER for name in runs}
        results = compare(job.recipe.model, job.adapter, adapters, tests, self.beta)
        say(write_results(results, {name: int(notes["steps"]) for name, notes in runs.items()}, job.folder / KEPT))
        overall = results[DPO]["all"]
        return {**runs[DPO], "held-out accuracy": overall.accuracy, "held-out margin": overall.margin}

    def mix(self, pairs: list[Example]) -> list[Example]:
        """As many pairs as before, shared among the rules by weight. A rule that has too few repeats them."""
        groups = _by_rule(stable_order(pairs))
        weights = {rule: self.weights.get(rule, 1.0) for rule in groups}
        counts = {rule: max(1, round(len(pairs) * weight / sum(weights.values()))) for rule, weight in weights.items()}
        return [pair for rule in groups for pair in itertools.islice(itertools.cycle(groups[rule]), counts[rule])]

    def rivals(self, folder: Path) -> dict[str, Path]:
        return {BASELINE: _folder(folder, BASELINE) / ADAPTER} if self.baseline else {}

    def _sft(self, dpo: Notes) -> Sft:
        """The same settings and as many steps, so that only the loss differs."""
        shared = self.model_dump(include=set(LoraStage.model_fields))
        return Sft.model_validate(shared | {"kind": "sft", "max_steps": int(dpo["steps"]), "only_speakable": False})


def _by_rule(pairs: list[Example]) -> dict[str, list[Example]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.rule or ""].append(pair)
    return groups


def _folder(stage_folder: Path, run: str) -> Path:
    return stage_folder / "".join(letter if letter.isalnum() else "-" for letter in run)


def _once(train: Callable[[Job], Notes], job: Job, name: str, examples: list[Example]) -> Notes:
    """One of the stage's runs, in a folder of its own. An interruption costs none that has finished."""
    folder = _folder(job.folder, name)
    if record := read_record(folder):
        return record.notes
    say(f"{job.name}: {name}")
    return run_recorded(train, replace(job, folder=folder, examples=examples))


STAGE = MinimalDpo
