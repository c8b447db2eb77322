"""A recipe's YAML as plain values."""

from pathlib import Path
from typing import Any, ClassVar

import yaml

from sayable.errors import SayableError

MAX_BYTES = 2**20
MAX_VALUES = 20_000


class _Loader(yaml.SafeLoader):
    # Numbers and dates stay as typed, for their key to read. To YAML, a folder `007` is 7 and `seed: 010` is 8.
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":bool", ":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        nodes = [node]
        for each in nodes:  # it grows on the way, and holds an alias's target once for each use
            if isinstance(each, yaml.MappingNode):
                _refuse_equal_keys(each)
                nodes += [part for pair in each.value for part in pair]
            elif isinstance(each, yaml.SequenceNode):
                nodes += each.value
            if len(nodes) > MAX_VALUES:
                raise yaml.MarkedYAMLError(problem=f"a recipe may hold at most {MAX_VALUES} values")
        return super().construct_document(node)


def _refuse_equal_keys(mapping: yaml.MappingNode) -> None:
    """PyYAML keeps the last of two, which would silently drop a stage."""
    seen = set()
    for key in (key for key, _ in mapping.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen:
            raise yaml.MarkedYAMLError(problem=f"{key.value} appears twice", problem_mark=key.start_mark)
        seen.add(key.value)


def read_yaml(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise SayableError(f"{path} is over 1 MiB, too large for a recipe. Data goes in --set data=FILE.")
    return parse_yaml(path.read_bytes(), str(path))


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = "it holds a tab. Use spaces" if r"'\t'" in str(error.problem) else error.problem
        raise SayableError(f"{origin}{line}: not valid YAML: {problem}.") from error
    except yaml.YAMLError as error:
        raise SayableError(f"{origin} is not YAML text. Save it as UTF-8.") from error
    except RecursionError as error:
        raise SayableError(f"{origin} is nested too deeply for a recipe.") from error
    except (ValueError, LookupError, AttributeError) as error:
        raise SayableError(f"{origin} has a value that doesn't fit its !!tag. Leave the tag out.") from error
