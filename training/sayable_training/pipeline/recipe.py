"""Recipes: YAML files that name a model, its data and a chain of stages."""

import difflib
import importlib
import pkgutil
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

import sayable_training.stages
from sayable.errors import SayableError
from sayable_training.data import BUNDLED, HELD_OUT
from sayable_training.pairs import DEFAULT_TEACHER
from sayable_training.pipeline.stage import Folder, ModelName, Names, Settings, Stage
from sayable_training.recipe_text import parse_yaml, read_yaml
from sayable_training.responders import DEFAULT_MODEL, base_of

_BUNDLED_FOLDER = Path(__file__).parent.parent / "recipes"
S = TypeVar("S", bound=Settings)


class Lora(Settings):
    rank: PositiveInt = 8
    alpha: PositiveInt = 16
    modules: Literal["all-linear"] | Names = Field(default="all-linear", union_mode="left_to_right")


class Report(Settings):
    prompts: NonNegativeInt = 100  # 0 skips the report
    checks: NonNegativeInt = 100  # probes for each behaviour check
    prompted_base: bool = True
    each_stage: bool = False


class Recipe(Settings):
    format: int = Field(default=1, ge=1, le=1)
    model: ModelName = DEFAULT_MODEL
    adapter: Folder | None = None  # one to go on from
    data: str | Annotated[list[str], Field(min_length=1)] = BUNDLED
    held_out: NonNegativeFloat = HELD_OUT
    teacher: ModelName = DEFAULT_TEACHER
    seed: int = Field(default=0, ge=0, lt=2**31)
    lora: Lora = Lora()
    stages: dict[str, pydantic.SerializeAsAny[Stage]] = Field(min_length=1)
    report: Report = Report()


def bundled_recipes() -> list[str]:
    return sorted(path.stem for path in _BUNDLED_FOLDER.glob("*.yaml"))


def load_recipe(source: str, changes: Sequence[str] = ()) -> Recipe:
    """Read a bundled recipe or a file, and apply changes of the form `KEY=VALUE`."""
    path = _BUNDLED_FOLDER / f"{source}.yaml" if source in bundled_recipes() else Path(source)
    if not path.is_file():
        raise SayableError(f"{source} is neither a file nor a bundled recipe. {_hint(source, bundled_recipes())}")
    fields = read_yaml(path)
    _check_shape(fields, source)
    for change in changes:
        _apply(change, fields)
        _check_shape(fields, source)
    stages = {name: _stage(name, settings) for name, settings in fields["stages"].items() if settings is not False}
    recipe = _validate(Recipe, {**fields, "stages": stages}, "")
    if not any(stage.makes_adapter or stage.makes_reward for stage in stages.values()):
        raise SayableError(f"{source} has no stage that trains an adapter. Add one, such as sft.")
    if recipe.adapter and "model" not in recipe.model_fields_set:
        return recipe.model_copy(update={"model": base_of(recipe.adapter)})
    return recipe


def _check_shape(fields: Any, source: str) -> None:
    if not isinstance(fields, dict) or not isinstance(fields.get("stages"), dict):
        example = "each stage under it, indented with plain spaces, like `  sft: {epochs: 2}`"
        raise SayableError(f"{source} needs `stages` to be a recipe, with {example}.")


def _apply(change: str, fields: dict[str, Any]) -> None:
    key, equals, value = change.partition("=")
    if not equals:
        raise SayableError(f"--set {change}: write it as KEY=VALUE, like sft.epochs=2.")
    *parents, last = path = key.strip().split(".")
    target = fields["stages"] if path[0] in fields["stages"] else fields
    for parent in parents:
        # A copy, since stages that share a YAML anchor share one mapping.
        target[parent] = dict(target[parent]) if isinstance(target.get(parent), dict) else {}
        target = target[parent]
    target[last] = _value(value.strip())
    if target is fields["stages"] and target[last] is None:
        raise SayableError(f"--set {change}: write {last}=false to leave it out, or {last}={{}} for its defaults.")


def _value(text: str) -> Any:
    """YAML for lists, mappings, false and null. The rest stays as typed, for its key to read: it may be a file name."""
    is_structured = text[:1] + text[-1:] in ("[]", "{}") or text.lower() in ("false", "null")
    return parse_yaml(text, f"--set value {text}") if is_structured else text


def _stage(name: object, settings: object) -> Stage:
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name) or name in Recipe.model_fields:
        raise SayableError(f"{name} can't name a stage. Use letters, digits and hyphens, and none of a recipe's keys.")
    if not isinstance(settings, dict | None):
        raise SayableError(f"{name} must hold the stage's settings, or false to leave it out.")
    fields = {"kind": name, **(settings or {})}
    files = pkgutil.iter_modules(sayable_training.stages.__path__)
    modules = {file.name.replace("_", "-"): file.name for file in files}
    if (kind := str(fields["kind"])) not in modules:
        raise SayableError(f"{kind} is not a kind of stage. {_hint(kind, modules)} Give it as {name}.kind.")
    model: type[Stage] = importlib.import_module(f"sayable_training.stages.{modules[kind]}").STAGE
    return _validate(model, fields, f"{name}.")


def _validate(model: type[S], fields: dict[str, Any], prefix: str) -> S:
    try:
        return model.model_validate(fields)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        path = [str(part) for part in problem["loc"]]
        if problem["type"] != "extra_forbidden":
            key = ".".join(path[:2] if _is_section(model, path[0]) else path[:1])
            given = f", not `{problem['input']:.60}`" if isinstance(problem["input"], str) else ""
            raise SayableError(f"the recipe's {prefix}{key} is wrong: {problem['msg'].lower()}{given}.") from error
        section: Any = model.model_fields[path[0]].annotation if len(path) > 1 else model
        known = [*section.model_fields, *fields.get("stages", ())] if section is Recipe else section.model_fields
        raise SayableError(f"{prefix}{'.'.join(path)} is not a recipe key. {_hint(path[-1], known)}") from error


def _is_section(model: type[Settings], key: str) -> bool:
    return key in model.model_fields and isinstance(model.model_fields[key].default, Settings)


def _hint(wrong: str, known: Iterable[str]) -> str:
    names = sorted(known)
    guess = "".join(f"Did you mean {name}? " for name in difflib.get_close_matches(wrong.lower(), names, n=1))
    return f"{guess}Choose from: {', '.join(names)}."
