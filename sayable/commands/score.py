"""`sayable score`"""

import argparse
import json

from sayable.commands.text_input import add_file_argument, read_chunks
from sayable.scoring import Score, score


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_argument(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    result = score("".join(read_chunks(args.file)))
    print(json.dumps(result.as_dict()) if args.json else _table(result))


def _table(result: Score) -> str:
    rows = {
        "List": "yes" if result.has_list else "no",
        "List items": result.list_items,
        "Other unspeakable text": ", ".join(f"{kind} {count}" for kind, count in result.unspeakable.items()) or "none",
        "Discourse markers": result.discourse_markers,
        "Reading ease": "no English words" if result.reading_ease is None else f"{result.reading_ease:.1f}",
        "Words": result.words,
        "Sentences": result.sentences,
        "Seconds of speech": result.seconds,
    }
    return "\n".join(f"{name:<24}{value}" for name, value in rows.items())
