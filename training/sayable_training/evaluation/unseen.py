"""Keeps an adapter from being judged on what it was trained on."""

from pathlib import Path

import yaml

from sayable.errors import SayableError
from sayable_training.data import Example, load_examples, split


def trained_on(adapter: Path, source: str, examples: list[Example]) -> list[Example]:
    """What the recipe in the adapter's folder trained on, if it names `source`, whose examples are given."""
    sources, held_out = _training_data(adapter / "recipe.yaml")
    # By file name, since the recipe's paths are relative to wherever training ran.
    others = [other for other in sources if Path(other).name != Path(source).name]
    if others == sources:
        return []
    # A share falls on the same conversations whatever else was in the data. A count doesn't.
    together = examples + (load_examples(others) if others and held_out >= 1 else [])
    return split(together, held_out).train


def _training_data(path: Path) -> tuple[list[str], float]:
    if not path.is_file():
        return [], 0
    try:
        recipe = yaml.safe_load(path.read_bytes())
        data = recipe["data"]
        return [data] if isinstance(data, str) else [str(source) for source in data], float(recipe["held_out"])
    except (yaml.YAMLError, LookupError, TypeError, ValueError) as error:
        raise SayableError(f"{path} doesn't give `data` and `held_out`. Mend or remove it.") from error
