"""`sayable pairs sample`: replies of many styles, in pairs, for a listening study or a judge."""

import argparse

from sayable_training.commands.options import at_least
from sayable_training.commands.pair_files import check_outputs, open_journal
from sayable_training.data import load_examples, stable_order, write_examples, write_rows
from sayable_training.pairs import judging, sampling
from sayable_training.pairs.teacher import KEY_VARIABLE
from sayable_training.progress import say
from sayable_training.responders import DEFAULT_MODEL

SUMMARY = "answer spoken prompts in many styles, and pair the replies for a study"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--model",
        action="append",
        help=f"a local model, or a server as URL or URL#MODEL, with its key in {KEY_VARIABLE}; "
        f"repeat it for several ({DEFAULT_MODEL})",
    )
    usual = ", ".join(map(str, sampling.TEMPERATURES))
    add("--temperature", action="append", type=at_least(0.0), metavar="T", help=f"repeat it for several ({usual})")
    add("--limit", type=at_least(1), metavar="N", help="use a fixed sample of at most N of the spoken prompts")
    add("--pairs", type=at_least(1), metavar="N", help="pairs to make, going round the prompts (one for each)")
    add("--max-tokens", type=at_least(1), default=sampling.MAX_TOKENS, metavar="N", help="for each reply (%(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="another seed makes other pairs (%(default)s)")
    add("--judge", metavar="rule|MODEL", help="write training pairs instead, labelled by rule or by this model")


def run(args: argparse.Namespace) -> None:
    check_outputs(args)
    spoken, summary = sampling.keep_spoken(load_examples(args.sources))
    say(summary)
    if args.judge:
        judging.check_judge(args.judge)
    journal = open_journal(args.out)
    pairs = sampling.sample_pairs(
        stable_order(spoken)[: args.limit],
        args.model or [DEFAULT_MODEL],
        journal,
        count=args.pairs,
        temperatures=args.temperature or sampling.TEMPERATURES,
        max_tokens=args.max_tokens,
        seed=args.seed,
    )
    configurations = {side.config for pair in pairs for side in (pair.a, pair.b)}
    print(f"Made {len(pairs)} pairs from {len(configurations)} configurations.")
    if args.judge:
        labelled = judging.label_pairs(pairs, args.judge, journal)
        print(f"{len(labelled)} were labelled by {judging.labeller(args.judge)}. The rest were ties.")
        write_examples(labelled, args.out)
    else:
        write_rows((pair.as_row() for pair in pairs), args.out)
    journal.unlink()
    say(f"Wrote {args.out}." + ("" if args.judge else f" To judge them by ear: sayable study serve {args.out}"))
