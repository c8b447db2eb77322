"""`sayable study`: have people compare replies by ear, and report what they chose."""

import argparse
import asyncio
import dataclasses
import json
import os
import socket
from pathlib import Path

from sayable.errors import SayableError
from sayable_training.commands.options import at_least
from sayable_training.commands.outputs import JSON_LINES, check_ending, check_free
from sayable_training.data import write_examples
from sayable_training.progress import say
from sayable_training.study import voices
from sayable_training.study.audio import Audio
from sayable_training.study.journal import open_journal, read_judgments
from sayable_training.study.judgment import MODES, Judgment
from sayable_training.study.pairs import load_pairs
from sayable_training.study.schedule import Design
from sayable_training.study.trials import Study

KEY_VARIABLE = "SAYABLE_STUDY_KEY"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    serve = actions.add_parser("serve", help="serve the page on which raters compare replies")
    serve.set_defaults(action=_serve)
    add = serve.add_argument
    add(
        "pairs", type=Path, metavar="PAIRS", help="JSON Lines, JSON or CSV: prompt with a and b, or chosen and rejected"
    )
    add("--out", type=Path, metavar="FILE", help="the judgments file, resumed if it exists (PAIRS.judgments.jsonl)")
    add("--columns", nargs=2, metavar="NAME", help="the two columns that hold the replies, named after their systems")
    add("--mode", choices=(*MODES, "both"), default="listen", help="how raters get the replies (%(default)s)")
    add("--ratings", action="store_true", help="also ask for six three-point ratings of each reply")
    add("--repair", action="store_true", help="present the replies as the server would repair them")
    add("--raters-per-pair", type=at_least(1), metavar="N", help="close a pair after N raters in each mode")
    add("--pairs-per-rater", type=at_least(1), metavar="N", help="end a rater's work after N pairs")
    add(
        "--check-every",
        type=at_least(0),
        default=Design.check_every,
        metavar="N",
        help="an attention check for every N pairs, or 0 for none (%(default)s)",
    )
    add("--voice", help=f"a Piper voice or .onnx file ({voices.PIPER_VOICE}), or the server's ({voices.REMOTE_VOICE})")
    add("--speech-url", metavar="URL", help=f"an OpenAI-compatible speech server, its key in {voices.KEY_VARIABLE}")
    add("--speech-model", default=voices.REMOTE_MODEL, metavar="NAME", help="that server's model (%(default)s)")
    add("--host", default="127.0.0.1", help=f"any but loopback needs an access key in {KEY_VARIABLE} (%(default)s)")
    add("--port", type=at_least(0), default=8090, metavar="N", help="(%(default)s)")

    report = actions.add_parser("report", help="report on the judgments, and export them")
    report.set_defaults(action=_report)
    add = report.add_argument
    add("judgments", type=Path, metavar="FILE", help="the judgments that `serve` wrote")
    add("--json", action="store_true", help="print every figure as JSON")
    add("--mode", choices=MODES, help="count only the judgments made this way")
    add("--keep-inattentive", action="store_true", help="also count raters who failed their attention checks")
    add("--export", type=Path, metavar="OUT", help="write training pairs, as JSON Lines")
    add("--csv", type=Path, metavar="OUT", help="write every judgment with its reason, for a spreadsheet")
    add("--force", action="store_true", help="replace files that exist")


def run(args: argparse.Namespace) -> None:
    args.action(args)


def _serve(args: argparse.Namespace) -> None:
    from sayable_training.study import web

    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if not key and not web.is_local(args.host):
        raise SayableError(f"other machines could reach a study on {args.host!r}. Put an access key in {KEY_VARIABLE}.")
    pairs = load_pairs(args.pairs, args.columns, args.repair)
    modes = MODES if args.mode == "both" else (args.mode,)
    design = Design(modes, args.ratings, args.raters_per_pair, args.pairs_per_rater, args.check_every)
    out = args.out or args.pairs.with_suffix(".judgments.jsonl")
    audio = Audio(_voice(args)) if "listen" in modes else None

    def announce(port: int) -> None:
        host = socket.gethostname() if args.host in ("", "0.0.0.0", "::") else args.host
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        systems = {reply.config for pair in pairs for reply in (pair.a, pair.b)}
        say(f"{len(pairs)} pairs from {len(systems)} systems. Judgments go to {out}, which holds {len(journal.saved)}.")
        say(f"Raters open {url}{f' and give the key in {KEY_VARIABLE}' if key else ''}. Ctrl-C stops the study.")

    async def serve() -> None:
        try:
            if audio:
                await audio.probe()
            await web.serve(web.make_app(Study(pairs, design, journal, audio), key), args.host, args.port, announce)
        except voices.SpeechError as error:
            raise SayableError(f"{error}. Check --voice, --speech-url and --speech-model.") from error
        finally:
            if audio:
                audio.close()

    with open_journal(out) as journal:
        asyncio.run(serve())
    say(f"Stopped. For the results, run: sayable study report {out}")


def _voice(args: argparse.Namespace) -> voices.Voice:
    if args.speech_url:
        return voices.RemoteVoice(args.speech_url, args.speech_model, args.voice or voices.REMOTE_VOICE)
    return voices.Piper(args.voice or voices.PIPER_VOICE)


def _report(args: argparse.Namespace) -> None:
    check_ending(args.export, JSON_LINES)
    check_ending(args.csv, (".csv",))
    check_free((args.export, args.csv), [args.judgments], args.force)
    judgments = read_judgments(args.judgments)
    if not judgments:
        raise SayableError(f"{args.judgments} holds no judgments yet.")

    # SciPy takes a second to load, which serving doesn't need to pay.
    from sayable_training.study.export import write_spreadsheet
    from sayable_training.study.report import counted, make_report
    from sayable_training.study.terminal import print_report

    kept = counted(judgments, args.keep_inattentive)
    if args.mode:
        judgments, kept = ([one for one in some if one.mode == args.mode] for some in (judgments, kept))
        if not judgments:
            raise SayableError(f"{args.judgments} holds no judgments made with --mode {args.mode}.")
    report = make_report(judgments, kept)
    if args.json:
        print(json.dumps(dataclasses.asdict(report), indent=1))
    else:
        print_report(report)
    if args.csv:
        write_spreadsheet(judgments, kept, args.csv)
        say(f"Wrote {args.csv}.")
    if args.export:
        _export(kept, args.export)


def _export(kept: list[Judgment], path: Path) -> None:
    from sayable_training.study.export import training_pairs

    # Readers and listeners want different replies, and an adapter is trained for listeners.
    used = [one for one in kept if one.mode == "listen"] or kept
    rows, left_out = training_pairs(used)
    reasons = "".join(f" Left out: {count} {reason}." for reason, count in left_out.items())
    if not rows:
        raise SayableError(f"no pair has a winner yet, so {path} wasn't written.{reasons}")
    write_examples(rows, path)
    say(f"Wrote {len(rows)} training pairs to {path}, from {len(used)} judgments in {used[0].mode} mode.{reasons}")
