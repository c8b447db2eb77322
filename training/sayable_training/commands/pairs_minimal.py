"""`sayable pairs minimal`: pairs of sentences that differ in one grammatical feature."""

import argparse
from collections import Counter

from sayable_training.commands.pair_files import check_outputs, finish, open_journal
from sayable_training.data import load_examples
from sayable_training.minimal.making import make
from sayable_training.minimal.rules import RULES, find_rules
from sayable_training.pairs import open_teacher

SUMMARY = "make pairs of sentences that differ in one grammatical feature"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rules",
        "--rule",
        action="extend",
        type=lambda names: names.replace(",", " ").split(),
        metavar="NAMES",
        help=f"bundled rules, or your own as module:RULE ({','.join(RULES)})",
    )


def run(args: argparse.Namespace) -> None:
    check_outputs(args, args.dropped)
    rules = find_rules(args.rules or RULES)
    empty: list[str] = []
    examples = load_examples(args.sources, empty)
    teacher, journal = open_teacher(args.teacher), open_journal(args.out)
    made = make(examples, rules, teacher, journal, limit=args.limit, tries=args.tries, max_tokens=args.max_tokens)
    made.tally.rows += Counter(empty=len(empty))
    finish(args, made.pairs, made.dropped, made.tally.summary(), "no row gave a pair. --dropped says why for each.")
