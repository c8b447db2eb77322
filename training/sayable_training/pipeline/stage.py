"""What a stage is: its settings, and one step of work on what the earlier stages left."""

import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from sayable_training.data import Example, load_examples
from sayable_training.rewards import REWARDS, Reward

if TYPE_CHECKING:
    from sayable_training.pipeline.recipe import Recipe

ADAPTER = "adapter"
EXAMPLES = "examples.jsonl"
KEPT = "kept"  # a folder that goes into the result, as stages/NAME
RESULTS = "results.md"  # in `KEPT`, for the card

Notes = dict[str, float]
# No shell expands the `~` in a recipe.
Folder = Annotated[Path, BeforeValidator(lambda v: os.path.expanduser(v) if isinstance(v, str) else v)]  # noqa: PTH111
ModelName = Annotated[str, Field(min_length=1), AfterValidator(os.path.expanduser)]
Names = Annotated[
    list[str], Field(min_length=1), BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v)
]


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Job:
    """What a stage has to work with."""

    recipe: "Recipe"
    examples: list[Example]
    held_out: list[Example]  # for the report; never train on these
    adapter: Path | None = None
    rewards: Mapping[str, Reward] = field(default_factory=lambda: REWARDS)
    name: str = ""
    folder: Path = Path()  # the stage's own; it outlives an interruption

    @property
    def earlier_stages(self) -> dict[str, "Stage"]:
        return dict(itertools.takewhile(lambda item: item[0] != self.name, self.recipe.stages.items()))

    @property
    def has_final_examples(self) -> bool:
        """Whether `check` already sees the examples that `run` will get, since the earlier stages only train."""
        return all(stage.makes_adapter or stage.makes_reward for stage in self.earlier_stages.values())


class Stage(Settings):
    """A subclass's fields are its keys in a recipe. Its module goes in `stages/` and names it `STAGE`."""

    kind: str

    makes_adapter: ClassVar[bool] = False
    makes_reward: ClassVar[bool] = False  # if so, `hand_over` adds it to `job.rewards` under the stage's name
    runs_on_every_process: ClassVar[bool] = False

    def check(self, job: Job) -> None:
        """Raise a SayableError for what would fail later. Called before any stage runs, so it loads no model."""

    def fingerprint(self) -> object:
        """JSON values that change whenever this stage's work would."""
        return self.model_dump(mode="json", exclude={"checkpoint_seconds", "pass_tokens"})

    def run(self, job: Job) -> Notes:
        """Write `ADAPTER`, `EXAMPLES`, `KEPT` or anything else into `job.folder`. Returns figures for the card."""
        raise NotImplementedError

    def rivals(self, folder: Path) -> dict[str, Path]:
        """Other adapters in the stage's folder, by name, that the report should compare."""
        return {}

    def hand_over(self, job: Job) -> Job:
        """What the next stage gets, read from `job.folder` so that it is the same after a resume."""
        if (job.folder / EXAMPLES).exists():
            job = replace(job, examples=load_examples(job.folder / EXAMPLES))
        if (job.folder / ADAPTER).exists():
            job = replace(job, adapter=job.folder / ADAPTER)
        return job
