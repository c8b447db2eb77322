"""Keeps an adapter from being judged on what it was trained on."""

from pathlib import Path

from sayable.errors import SayableError
from sayable_training.adapter_folder import RECIPE
from sayable_training.data import BUNDLED, HELD_OUT, Example, load_examples, split
from sayable_training.recipe_text import read_yaml


def trained_on(adapter: Path, source: str, examples: list[Example]) -> list[Example]:
    """What the recipe in the adapter's folder trained on, if it names `source`, whose examples are given."""
    sources, held_out = _training_data(adapter / RECIPE)
    # By name, since the recipe's paths are relative to wherever training ran. A folder stands for its files.
    path = Path(source).expanduser()
    names = {path.name, *([path.resolve().parent.name] if path.is_file() else (file.name for file in path.glob("*")))}
    others = [other for other in sources if Path(other).name not in names]
    if others == sources:
        return []
    # A share falls on the same conversations whatever else was in the data. A count doesn't.
    together = examples + (load_examples(others) if others and held_out >= 1 else [])
    return split(together, held_out).train


def _training_data(path: Path) -> tuple[list[str], float]:
    if not path.is_file():
        return [], 0
    recipe = read_yaml(path)
    try:
        data, held_out = recipe.get("data", BUNDLED), float(recipe.get("held_out", HELD_OUT))
        return [data] if isinstance(data, str) else [str(source) for source in data], held_out
    except (AttributeError, TypeError, ValueError) as error:
        raise SayableError(f"{path} doesn't give `data` and `held_out`. Mend or remove it.") from error
