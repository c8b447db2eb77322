"""`sayable eval`: compare adapters with their base model."""

import argparse
import functools
import itertools
from collections.abc import Collection
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.commands.options import at_least, text_or_file
from sayable_training.commands.outputs import check_free
from sayable_training.data import BUNDLED, Example, load_examples, split
from sayable_training.data.selection import turns_key
from sayable_training.evaluation import Report, Settings, evaluate, print_report
from sayable_training.evaluation.columns import SLOW_COLUMNS
from sayable_training.evaluation.comparison import compare
from sayable_training.evaluation.files import HTML_NAME, JSON_NAME
from sayable_training.evaluation.unseen import trained_on
from sayable_training.progress import say
from sayable_training.responders import DEFAULT_MODEL, base_of

_DEFAULTS = Settings()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("adapters", nargs="*", metavar="ADAPTER", help="an adapter's folder, as DIR or NAME=DIR; with --url, its name")
    add("--model", help="the base model (default: the adapters' own base, or the first that the server lists)")
    add("--url", help="ask this OpenAI-compatible server instead of loading models; its key goes in SAYABLE_API_KEY")
    add("--out", type=Path, metavar="DIR", help="write report.html and report.json here (default: a new eval-N)")
    add("--force", action="store_true", help="replace a report that is already in --out")
    add("--require-push", action="store_true", help="exit with status 1 unless every adapter is fit to push")

    add = parser.add_argument_group("prompts").add_argument
    add("--data", action="append", metavar="SOURCE", help="a file, folder or hub data set (default: bundled prompts)")
    add("--held-out", action="store_true", help="use only the tenth of --data that training holds out")
    add("--limit", type=at_least(1), default=_DEFAULTS.limit, metavar="N", help="most prompts to ask (%(default)s)")
    add("--checks", type=at_least(0), default=_DEFAULTS.checks, metavar="N", help="probes for each check (%(default)s)")
    add_text = functools.partial(add, type=text_or_file, metavar="TEXT|FILE")
    add_text("--system", default=_DEFAULTS.system_prompt, help="for prompts with none (%(default)s)")
    add_text("--guidance", default=_DEFAULTS.guidance, help="what the prompted base is told")
    add("--no-prompted", dest="guidance", action="store_const", const="", help="leave the prompted base out")

    add = parser.add_argument_group("sampling and measures").add_argument
    add("--temperature", type=at_least(0.0), default=_DEFAULTS.temperature, metavar="T", help="(%(default)s)")
    add("--max-tokens", type=at_least(1), default=_DEFAULTS.max_tokens, metavar="N", help="(%(default)s)")
    add("--seed", type=int, default=_DEFAULTS.seed, metavar="N", help="another seed draws new replies (%(default)s)")
    add("--skip", action="append", default=[], choices=SLOW_COLUMNS, help="leave out a slow measure")


def run(args: argparse.Namespace) -> None:
    out = _report_folder(args.out, args.force)
    folders = {} if args.url else _folders(args.adapters)
    examples = _examples(args.data or [BUNDLED], args.held_out, folders.values())
    settings = Settings(
        limit=args.limit,
        checks=args.checks,
        temperature=args.temperature,
        max_tokens=args.max_tokens,
        seed=args.seed,
        system_prompt=args.system,
        guidance=args.guidance,
        skip=tuple(args.skip),
    )
    if args.url:
        report = _evaluate_served(args, examples, out, settings)
    else:
        report = evaluate(_base(args.model, folders.values()), folders, examples, out, settings)
    print_report(report)
    say(f"\nWrote {out / HTML_NAME} and {out / JSON_NAME}.")
    if args.require_push and (unfit := [name for name, verdict in report.verdicts.items() if not verdict.push]):
        raise SayableError(f"not fit to push: {', '.join(unfit)}.")


def _examples(sources: list[str], only_held_out: bool, adapters: Collection[Path]) -> list[Example]:
    examples: list[Example] = []
    for source in sources:
        found = load_examples(source)
        # Adapters are trained on the bundled set, so only its held-out part is ever a fair test.
        wanted = split(found).held_out if only_held_out or source == BUNDLED else found
        seen = {turns_key(e) for folder in adapters for e in trained_on(folder, source, found)}
        unseen = [example for example in wanted if turns_key(example) not in seen]
        if len(unseen) < len(wanted):
            say(f"Leaving out {len(wanted) - len(unseen)} examples of {source} that an adapter was trained on.")
        examples += unseen
    return examples


def _folders(adapters: list[str]) -> dict[str, Path]:
    return {name: Path(folder).expanduser() for name, folder in _named(adapters, are_folders=True).items()}


def _base(chosen: str | None, adapters: Collection[Path]) -> str:
    bases = {base_of(folder) for folder in adapters}
    if len(bases) > 1 and not chosen:
        raise SayableError(f"the adapters name different bases ({', '.join(sorted(bases))}). Choose one with --model.")
    return chosen or next(iter(bases), DEFAULT_MODEL)


def _evaluate_served(args: argparse.Namespace, examples: list[Example], out: Path, settings: Settings) -> Report:
    from sayable_training.remote import RemoteModel  # OpenAI's client is slow to import

    base = RemoteModel(args.url, args.model, "SAYABLE_API_KEY")
    names = _named(args.adapters, are_folders=False)
    adapters = {name: RemoteModel(args.url, served, "SAYABLE_API_KEY") for name, served in names.items()}
    if base.name in names.values():
        raise SayableError(f"{base.name} would be compared with itself. Name the base model with --model.")
    for model in (base, *adapters.values()):
        model.pin()
    return compare(base.name, base, adapters, examples, out, settings)


def _named(adapters: list[str], *, are_folders: bool) -> dict[str, str]:
    named: dict[str, str] = {}
    for adapter in adapters:
        name, _, target = adapter.partition("=")
        if not target or (are_folders and Path(adapter).is_dir()):
            name, target = Path(adapter).resolve().name if are_folders else adapter, adapter
        if name in named:
            raise SayableError(f"two adapters are called {name}. Tell them apart as NAME={target}.")
        named[name] = target
    return named


def _report_folder(out: Path | None, force: bool) -> Path:
    if out is None:
        return next(folder for number in itertools.count(1) if not (folder := Path(f"eval-{number}")).exists())
    check_free([out / HTML_NAME, out / JSON_NAME], [], force)
    return out
