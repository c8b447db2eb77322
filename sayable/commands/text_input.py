"""The text that `speak` and `score` read: a file, or standard input."""

import argparse
import codecs
import io
import sys
from collections.abc import Iterator
from pathlib import Path

from sayable.errors import SayableError


def add_file_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="UTF-8 text (default: standard input)")


def read_chunks(file: str) -> Iterator[str]:
    """The text as it arrives, without waiting for whole lines."""
    name = "Standard input" if file == "-" else file
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), translate=True)
    try:
        with open(sys.stdin.fileno() if file == "-" else Path(file), "rb", buffering=0, closefd=file != "-") as stream:
            while data := stream.read(65536):
                if b"\0" in data:
                    raise UnicodeError
                yield decoder.decode(data)
            yield decoder.decode(b"", final=True)
    except UnicodeError:
        raise SayableError(f"{name} is not UTF-8 text. Save it as UTF-8 and try again.") from None
    except OSError as error:
        raise SayableError(f"Can't read {name}: {error.strerror}. Name a text file, or pipe text in.") from None
