"""From a recipe to an adapter's folder."""

import os
import shlex
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.adapter_folder import check_adapter, content_hashes
from sayable_training.data import load_examples, split
from sayable_training.data.example import digest
from sayable_training.evaluation import Report, Settings, evaluate, print_report
from sayable_training.evaluation.files import HTML_NAME
from sayable_training.evaluation.prompts import choose_prompts
from sayable_training.pairs import open_teacher
from sayable_training.pipeline import processes
from sayable_training.pipeline.card import write_card
from sayable_training.pipeline.export import export_adapter, export_stages
from sayable_training.pipeline.recipe import Recipe
from sayable_training.pipeline.record import read_record, run_recorded
from sayable_training.pipeline.stage import ADAPTER, KEPT, Job
from sayable_training.pipeline.workspace import Workspace
from sayable_training.progress import clock, say

# Part of every stage's fingerprint. Raise it when a stage's folder changes form, so that older ones are not resumed.
_WORK_FORMAT = 1


def prepare(recipe: Recipe) -> Job:
    """Read the data and check whatever can be checked without a model."""
    examples, held_out = split(load_examples(recipe.data), recipe.held_out)
    if recipe.report.prompts and not held_out:
        raise SayableError("the report needs held-out prompts. Raise held_out, or skip it with report.prompts=0.")
    if recipe.adapter:
        check_adapter(recipe.adapter)
    open_teacher(recipe.teacher)
    job = Job(recipe, examples, held_out, recipe.adapter)
    for name, stage in recipe.stages.items():
        stage.check(replace(job, name=name))
    return job


def train(job: Job, workspace: Workspace, *, keep_work: bool = False) -> None:
    """Run the stages that are not yet done, then put the adapter, its report and its card in place."""
    _turn_telemetry_off()
    with ExitStack() as stack:
        if processes.is_first():
            stack.enter_context(workspace.claimed())
        _check_model(job.recipe)
        say(f"{len(job.examples)} examples to train on, {len(job.held_out)} held out. Working in {workspace.folder}")
        folders = _run_stages(job, workspace)
        if processes.is_first():
            _finish(job, folders, workspace)
    if processes.is_first() and not keep_work:
        workspace.remove()


def _check_model(recipe: Recipe) -> None:
    """A teacher may work for hours before the model first loads. This needs none of its weights."""
    from sayable_training.models import attach_adapter, load_outline, load_tokenizer, new_adapter

    load_tokenizer(recipe.model)
    if recipe.adapter:
        attach_adapter(load_outline(recipe.model), recipe.adapter)
    else:
        new_adapter(load_outline(recipe.model), recipe.lora.rank, recipe.lora.alpha, recipe.lora.modules)


def _turn_telemetry_off() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
    import huggingface_hub.constants  # reads the variable once, perhaps already while the data was loading

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True


def _run_stages(job: Job, workspace: Workspace) -> dict[str, Path]:
    """A stage's folder is named by all that went into it, so a changed run redoes just what the change affects."""
    fingerprint = _fingerprint_of_inputs(job)
    folders = {}
    for name, stage in job.recipe.stages.items():
        fingerprint = digest(fingerprint, stage.fingerprint())
        folders[name] = workspace.folder / f"{name}-{fingerprint[:10]}"
        job = replace(job, name=name, folder=folders[name])
        processes.wait_for_all()
        if read_record(job.folder):
            say(f"{name}: already done")
        elif stage.runs_on_every_process or processes.is_first():
            say(f"{name}: starting")
            run_recorded(stage.run, job)
        processes.wait_for_all()
        job = stage.hand_over(job)
    return folders


def _fingerprint_of_inputs(job: Job) -> str:
    settings = job.recipe.model_dump(mode="json", exclude={"data", "stages", "report"})
    return digest(
        _WORK_FORMAT,
        settings,
        content_hashes(job.adapter) if job.adapter else [],
        [digest(example.as_row()) for example in job.examples],
    )


def _finish(job: Job, folders: dict[str, Path], workspace: Workspace) -> None:
    adapters = {name: folder / ADAPTER for name, folder in folders.items() if job.recipe.stages[name].makes_adapter}
    if not adapters:
        _finish_reward_model(job, folders, workspace)
        return
    *earlier, last = adapters
    result = workspace.fresh_result()
    export_adapter(adapters[last], job.recipe.model, result)
    export_stages(folders, job.recipe.adapter, result)
    compared = {f"after {stage}": adapters[stage] for stage in earlier if job.recipe.report.each_stage}
    compared |= job.recipe.stages[last].rivals(folders[last])
    report = _report(job, {**compared, "adapter": result}, result)
    records = {stage: record for stage, folder in folders.items() if (record := read_record(folder))}
    write_card(result, workspace.out.name, job, records, report)
    workspace.publish()
    if report:
        print_report(report)
    seconds = sum(record.seconds for record in records.values())
    say(f"\nThe stages took {clock(seconds)}. The adapter and its card are in {workspace.out}")
    out = shlex.quote(str(workspace.out))
    say(f"Read its replies in {workspace.out / HTML_NAME}" if report else f"To judge it: sayable eval {out}")
    if not report or report.verdicts["adapter"].push:
        say(f"To serve it: sayable adapters push NAME {out}")


def _finish_reward_model(job: Job, folders: dict[str, Path], workspace: Workspace) -> None:
    """A recipe that trains no adapter ends with its last reward model, which brings its own card."""
    name = [name for name, stage in job.recipe.stages.items() if stage.makes_reward][-1]
    shutil.copytree(folders[name] / KEPT, workspace.fresh_result(), dirs_exist_ok=True)
    workspace.publish()
    say(f"\nThe reward model is in {workspace.out}. To train against it: --set {name}.reuse={workspace.out}")


def _report(job: Job, adapters: dict[str, Path], out: Path) -> Report | None:
    wanted = job.recipe.report
    if not wanted.prompts:
        return None
    if not choose_prompts(job.held_out, 1, ""):
        say("No held-out prompt is left to ask, so there is no report. Use `sayable eval` on other data.")
        return None
    settings = Settings(limit=wanted.prompts, checks=wanted.checks)
    if not wanted.prompted_base:
        settings = replace(settings, guidance="")
    return evaluate(job.recipe.model, adapters, job.held_out, out, settings)
