"""An adapter's card: its base, data, recipe and results, as a Hugging Face model card."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import yaml

from sayable_training.adapter_folder import RECIPE, STAGES, read_labels
from sayable_training.data import BUNDLED
from sayable_training.evaluation import Report, markdown_table
from sayable_training.pipeline import processes
from sayable_training.pipeline.record import Record
from sayable_training.pipeline.stage import RESULTS, Job
from sayable_training.progress import clock
from sayable_training.tables import markdown

_LIBRARIES = ("sayable", "trl", "peft", "transformers", "torch")


def write_card(folder: Path, name: str, job: Job, records: Mapping[str, Record], report: Report | None) -> None:
    """Writes README.md, and beside it the recipe with every default filled in."""
    recipe = job.recipe
    fields = recipe.model_dump(mode="json")
    (folder / RECIPE).write_text(yaml.safe_dump(fields, sort_keys=False), encoding="utf-8")

    header = {"base_model": recipe.model, "library_name": "peft", "tags": ["lora", "sayable", "speech"]}
    sections = [
        f"---\n{yaml.safe_dump(header)}---",
        f"# {name}",
        f"A LoRA adapter that makes `{recipe.model}` write replies to be heard.",
        "## Data",
        _data(job),
        *read_labels(folder),
        "## Recipe",
        "`sayable train recipe.yaml --out DIR` makes it again. Figures from training are means over the last steps. "
        "A stage that was resumed is timed from there.",
        _stages(records),
        f"Run on {_machine()}, with {', '.join(f'{library} {version(library)}' for library in _LIBRARIES)}.",
        "## Results",
        *(path.read_text(encoding="utf-8").strip() for path in sorted(folder.glob(f"{STAGES}/*/{RESULTS}"))),
        _results(report) if report else "It has not been evaluated. Run `sayable eval` before you serve it.",
    ]
    (folder / "README.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")


def _data(job: Job) -> str:
    sources = [job.recipe.data] if isinstance(job.recipe.data, str) else job.recipe.data
    names = ["Sayable's bundled, model-written set" if source == BUNDLED else f"`{source}`" for source in sources]
    return f"From {', '.join(names)}: {len(job.examples)} examples to train on, and {len(job.held_out)} held out."


def _stages(records: Mapping[str, Record]) -> str:
    rows = []
    for name, record in records.items():
        figures = ", ".join(f"{label} {round(value, 3):g}" for label, value in record.notes.items())
        rows.append([name, clock(record.seconds), figures])
    return markdown(["Stage", "Time", "Figures"], rows)


def _machine() -> str:
    import torch

    cpu = f"{torch.get_num_threads() * processes.count()} of the CPU's threads"
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else cpu
    return device + (f" in {processes.count()} processes" if processes.count() > 1 else "")


def _results(report: Report) -> str:
    name, verdict = list(report.verdicts.items())[-1]
    setting = f"On {report.prompts} held-out prompts, at temperature {report.settings['temperature']}, with no repair."
    doubts = [finding.text for finding in verdict.findings if finding.status != "pass"]
    return "\n\n".join([setting, markdown_table(report), " ".join([f"**{verdict.headline(name)}**", *doubts])])
