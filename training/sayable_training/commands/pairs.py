"""`sayable pairs`: make training data. The kinds here use a teacher."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sayable_training.commands import pairs_minimal, pairs_sample
from sayable_training.commands.options import at_least
from sayable_training.commands.pair_files import add_kind, check_outputs, finish, open_journal
from sayable_training.data import Example, load_examples, stable_order
from sayable_training.minimal import teacher as minimal
from sayable_training.pairs import DEFAULT_TEACHER, Outcome, answering, rewriting
from sayable_training.pairs.teacher import KEY_VARIABLE, TRIES, find_teacher
from sayable_training.progress import say

Maker = Callable[[argparse.Namespace, list[Example], Path], Outcome]
Run = Callable[[argparse.Namespace], None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(required=True, metavar="KIND")

    def add_taught(name: str, run: Run, max_tokens: int, summary: str, tries: int = TRIES) -> argparse.ArgumentParser:
        kind = add_kind(kinds, name, run, summary)
        add = kind.add_argument
        add(
            "--teacher",
            default=DEFAULT_TEACHER,
            help=f"a local model, or a server as URL or URL#MODEL, with its key in {KEY_VARIABLE} (%(default)s)",
        )
        add("--limit", type=at_least(1), metavar="N", help="give the teacher a fixed sample of at most N")
        add("--tries", type=at_least(1), default=tries, metavar="N", help="tries for each row (%(default)s)")
        add("--max-tokens", type=at_least(1), default=max_tokens, metavar="N", help="for each reply (%(default)s)")
        add("--dropped", type=Path, metavar="FILE", help="also write what was dropped, with the reasons")
        return kind

    rewrite = add_taught(
        "rewrite", partial(_teach, _rewrite), rewriting.MAX_TOKENS, "pair each list-heavy reply with a spoken rewrite"
    )
    rewrite.add_argument("--student", metavar="MODEL", help="rewrite this model's replies, not those in the data")
    answer = add_taught(
        "answer", partial(_teach, _answer), answering.MAX_TOKENS, "answer each prompt in a spoken style"
    )
    answer.add_argument("--guidance", default=answering.GUIDANCE, metavar="TEXT", help="what the teacher is told")
    pairs_minimal.add_arguments(
        add_taught("minimal", pairs_minimal.run, minimal.MAX_TOKENS, pairs_minimal.SUMMARY, minimal.TRIES)
    )
    pairs_sample.add_arguments(add_kind(kinds, "sample", pairs_sample.run, pairs_sample.SUMMARY))


def run(args: argparse.Namespace) -> None:
    args.run_kind(args)


def _teach(make: Maker, args: argparse.Namespace) -> None:
    check_outputs(args, args.dropped)
    examples = load_examples(args.sources)
    outcome = make(args, examples, open_journal(args.out))
    if_none = "none of the teacher's replies can be used. Read them with --dropped, or try another teacher."
    finish(args, outcome.kept, outcome.dropped, outcome.summary(), if_none)


def _rewrite(args: argparse.Namespace, examples: list[Example], journal: Path) -> Outcome:
    if args.student:
        teacher, student = find_teacher(args.teacher), find_teacher(args.student)
        examples = answering.fill_replies(_sample(examples, args.limit), student, journal)
        del student  # a local one would stay in memory beside the teacher
        listed = rewriting.to_rewrite(examples)
    else:
        listed, teacher = rewriting.to_rewrite(examples), find_teacher(args.teacher)
    say(f"{len(listed)} of {sum(bool(example.completion) for example in examples)} replies have a list.")
    return rewriting.rewrite(
        _sample(listed, args.limit), teacher, journal, max_tokens=args.max_tokens, tries=args.tries
    )


def _answer(args: argparse.Namespace, examples: list[Example], journal: Path) -> Outcome:
    return answering.answer(
        _sample(examples, args.limit),
        find_teacher(args.teacher),
        journal,
        guidance=args.guidance,
        max_tokens=args.max_tokens,
        tries=args.tries,
    )


def _sample(examples: list[Example], limit: int | None) -> list[Example]:
    return stable_order(examples)[:limit] if limit else examples
