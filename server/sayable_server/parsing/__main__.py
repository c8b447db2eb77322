"""Reads a reply from each line of standard input, as a JSON string, and answers with a line of figures.

It ends when the gateway's end of the pipe closes, however the gateway ends.
"""

import json
import os
import signal
import sys

from sayable.grammar import depth, is_passive, load_parser, sentences


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the gateway's to act on
    os.nice(19)
    if sys.platform == "linux":  # runs only on a core that nothing else wants
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    sys.modules["torch"] = None  # type: ignore[assignment]  # spaCy would import it, for seconds and 400 MB, unused
    parser = load_parser()
    for line in sys.stdin.buffer:
        with parser.memory_zone():  # or it keeps every new word for good
            parsed = sentences(parser(json.loads(line)))
            print(json.dumps([[is_passive(sentence), depth(sentence)] for sentence in parsed]), flush=True)


if __name__ == "__main__":
    main()
