"""`sayable adapters`."""

import argparse
import json
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from sayable.errors import SayableError
from sayable_server.adapters.files import PROBES, WEIGHTS, Check
from sayable_server.commands import listing
from sayable_server.commands.adapter_folder import adapter_files

if TYPE_CHECKING:
    from sayable_server.commands.remote import Remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    _add_server_flags(parser)

    def action(name: str, function: Any, summary: str) -> argparse.ArgumentParser:
        subparser = actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        subparser.set_defaults(action=function)
        _add_server_flags(subparser)
        return subparser

    def change(name: str, function: Any, metavar: str, summary: str) -> argparse.ArgumentParser:
        subparser = action(name, function, summary)
        subparser.add_argument("name", metavar=metavar)
        subparser.add_argument("--reason", metavar="TEXT", help="why, for the log of changes")
        return subparser

    add = change("push", _push, "NAME", "upload a PEFT folder, and make it the live version or a canary").add_argument
    add("folder", metavar="DIR", type=Path)
    add("--canary", type=_percent, metavar="PERCENT", help="try it on this share of conversations first")
    add("--probes", type=Path, metavar="FILE", help="prompts for the gate, in place of the server's")
    add(
        "--skip",
        action="append",
        choices=get_args(Check),
        help="overrule a check: that it names this base model, that it changes the output, or the quality gate",
    )
    add("--force", action="store_true", help="skip all three")
    listed = action("list", _list, "show the versions, the evidence on canaries, and the last changes")
    listed.add_argument("--json", action="store_true")
    change("promote", _promote, "NAME[@VERSION]", "make the canary, or any stored version, live")
    change("rollback", _rollback, "NAME", "end the canary, or go back to the version that was live before")
    change("remove", _remove, "NAME[@VERSION]", "remove an adapter, or one old version")


def _percent(text: str) -> float:
    with suppress(ValueError):
        if 0 < (percent := float(text.removesuffix("%"))) < 100:
            return percent
    raise argparse.ArgumentTypeError("give a percentage above 0 and below 100, such as 10")


def _add_server_flags(parser: argparse.ArgumentParser) -> None:
    # With no default, a flag works both before and after the action.
    parser.add_argument("--url", default=argparse.SUPPRESS, help="the server (default: http://127.0.0.1:8080)")
    parser.add_argument(
        "--data-dir",
        default=argparse.SUPPRESS,
        metavar="DIR",
        help="the server's data folder, for its admin key, unless SAYABLE_ADMIN_KEY is set",
    )


def run(args: argparse.Namespace) -> None:
    from sayable_server.commands.remote import Remote  # Only now, so that --help answers quickly.

    args.action(Remote(vars(args)), args)


def _push(remote: "Remote", args: argparse.Namespace) -> None:
    paths = adapter_files(args.folder.expanduser()) | ({PROBES: args.probes.expanduser()} if args.probes else {})
    params = {"canary": args.canary, "skip": args.skip, "force": int(args.force), "reason": args.reason}
    with ExitStack() as stack:
        try:
            files = {field: (path.name, stack.enter_context(path.open("rb"))) for field, path in paths.items()}
        except OSError as error:
            raise SayableError(f"can't read {error.filename}: {error.strerror}.") from None
        megabytes = paths[WEIGHTS].stat().st_size / 1e6
        print(f"Uploading, checking and trying {megabytes:.1f} MB. On a CPU this can take minutes...", file=sys.stderr)
        adapter = remote.push(args.name, files, params)
    for change in adapter["made"]:
        print(listing.change_line(args.name, change), file=sys.stderr)
    if not adapter["made"]:
        print("Callers already get these files, so nothing changed.")
    _say_serving(adapter)


def _list(remote: "Remote", args: argparse.Namespace) -> None:
    listed = remote.call("GET")
    print(json.dumps(listed, indent=2) if args.json else listing.text(listed))


def _promote(remote: "Remote", args: argparse.Namespace) -> None:
    name, number = _split(args.name)
    _say_serving(remote.call("POST", name, "promote", json={"version": number}, params={"reason": args.reason}))


def _rollback(remote: "Remote", args: argparse.Namespace) -> None:
    if "@" in args.name:
        raise SayableError(f"rollback takes a name alone. To make one version live, run: promote {args.name}")
    _say_serving(remote.call("POST", args.name, "rollback", params={"reason": args.reason}))


def _remove(remote: "Remote", args: argparse.Namespace) -> None:
    name, number = _split(args.name)
    remote.call("DELETE", name, *(() if number is None else ("versions", str(number))), params={"reason": args.reason})
    print(f"Removed {args.name}.")


def _split(reference: str) -> tuple[str, int | None]:
    name, at, number = reference.partition("@")
    if at and not number.isdecimal():
        raise SayableError(f"a version is a number, as in {name}@2.")
    return name, int(number) if at else None


def _say_serving(adapter: dict[str, Any]) -> None:
    name, canary = adapter["name"], adapter["canary"]
    print(f"{name}@{adapter['live']} is live as {name}.")
    if canary:
        print(f"{name}@{canary['version']} is its canary, on {listing.percent(canary['share'])} of conversations.")
