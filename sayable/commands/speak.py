"""`sayable speak`"""

import argparse
import sys

from sayable.commands.text_input import add_file_argument, read_chunks
from sayable.speaker import Speaker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_argument(parser)


def run(args: argparse.Namespace) -> None:
    speaker = Speaker()
    last = ""
    for chunk in read_chunks(args.file):
        last = _write(speaker.feed(chunk)) or last
    last = _write(speaker.flush()) or last
    if sys.stdout.isatty() and last and not last.endswith("\n"):
        _write("\n")


def _write(text: str) -> str:
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
    return text
