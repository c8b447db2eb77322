"""`sayable train`: run a recipe."""

import argparse
from pathlib import Path

from sayable_training.commands.options import at_least
from sayable_training.pipeline import processes
from sayable_training.pipeline.recipe import bundled_recipes, load_recipe
from sayable_training.pipeline.run import prepare, train
from sayable_training.pipeline.workspace import Workspace
from sayable_training.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "An interrupted run goes on from where it stopped when you give the same command again."
    parser.add_argument("recipe", metavar="RECIPE", help=f"a YAML file, or one of: {', '.join(bundled_recipes())}")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the adapter's folder")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="changes",
        metavar="KEY=VALUE",
        help="change the recipe, as in data=calls.jsonl, model=ID, sft.epochs=2 or grpo=false",
    )
    parser.add_argument("--processes", type=at_least(1), default=1, metavar="N", help="train on N, one a GPU")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the adapter in DIR, once the new one is whole"
    )
    parser.add_argument("--keep-work", action="store_true", help="keep DIR.partial, with each stage's data and adapter")


def run(args: argparse.Namespace) -> None:
    if args.processes == processes.count() == 1:
        processes.use_one_gpu()
    recipe = load_recipe(args.recipe, args.changes)
    workspace = Workspace(args.out, args.overwrite)
    job = prepare(recipe)
    try:
        if args.processes > 1 and processes.count() == 1:
            processes.launch(args.processes, _arguments(args))
        else:
            train(job, workspace, keep_work=args.keep_work)
    except KeyboardInterrupt:
        say("\nStopped. Give the same command again to go on.")
        raise


def _arguments(args: argparse.Namespace) -> list[str]:
    flags = ["--overwrite"] * args.overwrite + ["--keep-work"] * args.keep_work
    return ["train", args.recipe, f"--out={args.out}", *(f"--set={change}" for change in args.changes), *flags]
