"""Recipes: YAML files that name a model, its data and a chain of stages."""

import difflib
import importlib
import pkgutil
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import pydantic
import yaml
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

import sayable_training.stages
from sayable.errors import SayableError
from sayable_training.data import BUNDLED, HELD_OUT
from sayable_training.pairs import DEFAULT_TEACHER
from sayable_training.pipeline.stage import Settings, Stage
from sayable_training.responders import DEFAULT_MODEL

_BUNDLED_FOLDER = Path(__file__).parent.parent / "recipes"
S = TypeVar("S", bound=Settings)


class Lora(Settings):
    rank: PositiveInt = 8
    alpha: PositiveInt = 16
    modules: Literal["all-linear"] | list[str] = "all-linear"


class Report(Settings):
    prompts: NonNegativeInt = 100  # 0 skips the report
    checks: NonNegativeInt = 100  # probes for each behaviour check
    prompted_base: bool = True
    each_stage: bool = False


class Recipe(Settings):
    format: Literal[1] = 1
    model: str = DEFAULT_MODEL
    adapter: Path | None = None  # one to go on from
    data: str | Annotated[list[str], Field(min_length=1)] = BUNDLED
    held_out: NonNegativeFloat = HELD_OUT
    teacher: str = DEFAULT_TEACHER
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
    fields = _parse(path.read_bytes(), source)
    _check_shape(fields, source)
    for change in changes:
        _apply(change, fields)
        _check_shape(fields, source)
    stages = {name: _stage(name, settings) for name, settings in fields["stages"].items() if settings is not False}
    recipe = _validate(Recipe, {**fields, "stages": stages}, "")
    if not any(stage.makes_adapter or stage.makes_reward for stage in stages.values()):
        raise SayableError(f"{source} has no stage that trains an adapter. Add one, such as sft.")
    return recipe


def _check_shape(fields: Any, source: str) -> None:
    if not isinstance(fields, dict) or not isinstance(fields.get("stages"), dict):
        raise SayableError(f"{source} needs `stages`, with each stage's settings under its name, like `sft: {{}}`.")


class _Loader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, which would silently drop a stage."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SayableError(f"{origin}{line}: not valid YAML: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise SayableError(f"{origin} is not YAML text. Save it as UTF-8.") from error


def _apply(change: str, fields: dict[str, Any]) -> None:
    key, equals, value = change.partition("=")
    if not equals:
        raise SayableError(f"--set {change}: write it as KEY=VALUE, like sft.epochs=2.")
    *parents, last = path = key.strip().split(".")
    target = fields["stages"] if path[0] in fields["stages"] else fields
    for parent in parents:
        if not isinstance(target.get(parent), dict):
            target[parent] = {}
        target = target[parent]
    target[last] = _value(value)


def _value(text: str) -> Any:
    """YAML for lists, mappings, false and null. The rest stays as typed, for its key to read: it may be a file name."""
    is_structured = text[:1] + text[-1:] in ("[]", "{}") or text.lower() in ("false", "null")
    return _parse(text, f"--set value {text}") if is_structured else text


def _stage(name: object, settings: object) -> Stage:
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name) or name in Recipe.model_fields:
        raise SayableError(f"{name} can't name a stage. Use letters, digits and hyphens, and none of a recipe's keys.")
    if not isinstance(settings, dict | None):
        raise SayableError(f"{name} must hold the stage's settings, or false to leave it out.")
    fields = {"kind": name, **(settings or {})}
    files = pkgutil.iter_modules(sayable_training.stages.__path__)
    modules = {file.name.replace("_", "-"): file.name for file in files}
    if (kind := str(fields["kind"])) not in modules:
        raise SayableError(f"{kind} is not a kind of stage. {_hint(kind, modules)}")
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
            raise SayableError(f"the recipe's {prefix}{key} is wrong: {problem['msg'].lower()}.") from error
        section: Any = model.model_fields[path[0]].annotation if len(path) > 1 else model
        known = [*section.model_fields, *fields.get("stages", ())] if section is Recipe else section.model_fields
        raise SayableError(f"{prefix}{'.'.join(path)} is not a recipe key. {_hint(path[-1], known)}") from error


def _is_section(model: type[Settings], key: str) -> bool:
    return key in model.model_fields and isinstance(model.model_fields[key].default, Settings)


def _hint(wrong: str, known: Iterable[str]) -> str:
    names = sorted(known)
    guess = "".join(f"Did you mean {name}? " for name in difflib.get_close_matches(wrong, names, n=1))
    return f"{guess}Choose from: {', '.join(names)}."
