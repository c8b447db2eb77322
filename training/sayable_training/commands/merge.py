"""`sayable merge`: fold an adapter into its base model."""

import argparse
import shlex
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.progress import say
from sayable_training.responders import base_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "An engine runs a merged model faster than an adapter, and can't swap or roll it back."
    parser.add_argument("adapter", type=Path, metavar="ADAPTER", help="an adapter's folder")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new folder for the whole model")
    parser.add_argument("--model", help="the base model (default: the one that the adapter names)")


def run(args: argparse.Namespace) -> None:
    base = base_of(args.adapter)
    if args.out.exists():
        raise SayableError(f"{args.out} exists, so it is left alone. Choose another --out.")
    from sayable_training.merging import merge  # loads torch

    merge(args.model or base, args.adapter, args.out)
    say(f"To serve it: sayable serve --model {shlex.quote(str(args.out))}")
