"""What the kinds of `sayable pairs` share: sources in, one file out, and a journal to resume from."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sayable.errors import SayableError
from sayable_training.commands.outputs import JSON_LINES, check_ending, check_free
from sayable_training.data import Example, write_examples, write_rows
from sayable_training.pairs.teacher import Dropped
from sayable_training.progress import say


def add_kind(kinds: Any, name: str, run: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
    kind: argparse.ArgumentParser = kinds.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
    kind.set_defaults(run_kind=run)
    kind.add_argument("sources", nargs="+", metavar="IN", help="a file, a folder, a hub data set, or `bundled`")
    kind.add_argument("--out", type=Path, required=True, help="the JSON Lines file to write")
    kind.add_argument("--force", action="store_true", help="replace files that exist")
    return kind


def check_outputs(args: argparse.Namespace, dropped: Path | None = None) -> None:
    for path in (args.out, dropped):
        check_ending(path, JSON_LINES)
    check_free((args.out, dropped), (Path(source).expanduser() for source in args.sources), args.force)


def _journal(out: Path) -> Path:
    return out.with_name(f".{out.name}.progress")


def open_journal(out: Path) -> Path:
    journal = _journal(out)
    if journal.exists():
        say(f"Resuming from {journal}.")
    return journal


def finish(args: argparse.Namespace, kept: list[Example], dropped: list[Dropped], summary: str, if_none: str) -> None:
    """Write the outputs, and only then forget the teacher's saved replies."""
    if args.dropped:
        write_rows(({"reason": why, "teacher": text, **row.as_row()} for row, text, why in dropped), args.dropped)
    if kept:
        write_examples(kept, args.out)
    _journal(args.out).unlink(missing_ok=True)
    print(summary)
    if not kept:
        raise SayableError(if_none)
    say(f"Wrote {args.out}.")
