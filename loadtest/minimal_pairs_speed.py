"""Minimal pairs made and validated in a second of CPU time, from the sentences of a source's replies.

python -m loadtest.minimal_pairs_speed [SOURCE...] [--sentences N]
"""

import argparse
import time

from sayable_training.data import BUNDLED, load_examples, stable_order
from sayable_training.minimal.pairing import Pair, make_pairs, split_sentences
from sayable_training.minimal.rules import RULES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="*", default=[BUNDLED])
    parser.add_argument("--sentences", type=int, default=2000)
    args = parser.parse_args()
    replies = [example.reference or "" for example in stable_order(load_examples(args.sources))[: args.sentences]]
    sentences = [sentence for reply in replies for sentence in split_sentences(reply)][: args.sentences]
    rules = list(RULES.values())
    make_pairs(sentences[:50], rules)  # loads the parser and the dictionary
    started = time.process_time()
    pairs = sum(isinstance(result, Pair) for results in make_pairs(sentences, rules) for result in results)
    seconds = time.process_time() - started
    print(f"{len(sentences)} sentences gave {pairs} pairs in {seconds:.1f} s, skips included: {pairs / seconds:.0f}/s")


if __name__ == "__main__":
    main()
