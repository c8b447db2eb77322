"""The `sayable` command. Only the chosen subcommand is imported, so start-up stays quick."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from sayable.errors import SayableError


class Command(NamedTuple):
    """A subcommand. Its module has `add_arguments(parser)` and `run(args)`."""

    module: str
    summary: str
    extra: str | None = None


COMMANDS = {
    "serve": Command("sayable_server.commands.serve", "serve speech-ready chat completions"),
    "speak": Command("sayable.commands.speak", "turn text into speakable text, as it arrives"),
    "score": Command("sayable.commands.score", "measure how fit a text is to be spoken"),
    "adapters": Command("sayable_server.commands.adapters", "manage the adapters of a running server"),
    "pairs": Command("sayable_training.commands.pairs", "make training data", "train"),
    "train": Command("sayable_training.commands.train", "train an adapter from a recipe", "train"),
    "eval": Command("sayable_training.commands.evaluate", "compare adapters with their base model", "train"),
    "merge": Command("sayable_training.commands.merge", "fold an adapter into its base model", "train"),
    "study": Command("sayable_training.commands.study", "run a listening study, and report on it", "train"),
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    name = _overview().parse_args(arguments[:1]).command
    try:
        _run(name, arguments[1:])
    except BrokenPipeError:
        # The reader left, as `head` does. Without this, Python's last flush would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (SayableError, OSError) as error:
        print(f"sayable {name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


class _Version(argparse.Action):
    """argparse's own action needs the version beforehand, and looking it up would slow every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"sayable {version('sayable')}")
        parser.exit()


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sayable", description="Make language models fit to listen to.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subcommands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subcommands.add_parser(name, help=command.summary)
    return parser


def _run(name: str, arguments: list[str]) -> None:
    command = COMMANDS[name]
    parser = argparse.ArgumentParser(prog=f"sayable {name}", description=f"{command.summary.capitalize()}.")
    try:
        module = importlib.import_module(command.module)
        module.add_arguments(parser)
        module.run(parser.parse_args(arguments))
    except ModuleNotFoundError as error:
        if command.extra is None:
            raise
        raise SayableError(
            f"This command needs the {command.extra} extra, and {error.name} is not installed. "
            f"In your clone of Sayable, run: pip install '.[{command.extra}]'"
        ) from error
