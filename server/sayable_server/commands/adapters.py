"""`sayable adapters`."""

import argparse
import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sayable.errors import SayableError
from sayable_server.adapters.files import CONFIG, NO_PICKLES, WEIGHTS

if TYPE_CHECKING:
    from sayable_server.adapters.remote import Remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    _add_server_flags(parser)

    def action(name: str, function: Any, summary: str) -> argparse.ArgumentParser:
        subparser = actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        subparser.set_defaults(action=function)
        _add_server_flags(subparser)
        return subparser

    push = action("push", _push, "upload a PEFT folder and make it the name's live version")
    push.add_argument("name", metavar="NAME")
    push.add_argument("folder", metavar="DIR", type=Path)
    push.add_argument("--force", action="store_true", help="even if it names another base model or seems to do nothing")
    action("list", _list, "show the adapters and their versions").add_argument("--json", action="store_true")
    action("promote", _promote, "make a stored version live").add_argument("name", metavar="NAME@VERSION")
    action("rollback", _rollback, "go back to the version that was live before").add_argument("name", metavar="NAME")
    action("remove", _remove, "remove an adapter, or one old version").add_argument("name", metavar="NAME[@VERSION]")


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
    from sayable_server.adapters.remote import Remote  # Only now, so that --help answers quickly.

    args.action(Remote(vars(args)), args)


def _push(remote: "Remote", args: argparse.Namespace) -> None:
    folder: Path = args.folder.expanduser()
    if not (folder / CONFIG).is_file():
        raise SayableError(f"{folder} has no {CONFIG}. Give the folder that PEFT or `sayable train` wrote.")
    if not (folder / WEIGHTS).is_file():
        advice = f" {NO_PICKLES}" if (folder / "adapter_model.bin").exists() else ""
        raise SayableError(f"{folder} has no {WEIGHTS}.{advice}")
    print(f"Uploading, checking and loading {(folder / WEIGHTS).stat().st_size / 1e6:.1f} MB...", file=sys.stderr)
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / name).open("rb")) for name in (CONFIG, WEIGHTS)}
        result = remote.push(args.name, files, force=args.force)
    if result["changed"]:
        _say_live(result)
    else:
        print(f"{result['name']}@{result['live']} is already live with these files, so nothing changed.")


def _list(remote: "Remote", args: argparse.Namespace) -> None:
    listing = remote.call("GET")
    if args.json:
        print(json.dumps(listing, indent=2))
        return
    if not listing["adapters"]:
        print(f"No adapters for {listing['base_model']}. Add one with: sayable adapters push NAME DIR")
        return
    rows = [("VERSION", "STATE", "RANK", "PUSHED", "DIGEST")]
    for adapter in listing["adapters"]:
        for version in adapter["versions"]:
            if version["version"] == adapter["live"]:
                state = "live" if version["loaded"] else "live, not loaded"
            else:
                state = "loaded" if version["loaded"] else "stored"
            pushed = time.strftime("%Y-%m-%d %H:%M", time.localtime(version["pushed_at"]))
            label = f"{adapter['name']}@{version['version']}"
            rows.append((label, state, str(version["rank"]), pushed, version["digest"][:12]))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _promote(remote: "Remote", args: argparse.Namespace) -> None:
    name, number = _split(args.name)
    if number is None:
        raise SayableError(f"say which version to promote, such as {name}@2. `sayable adapters list` shows them.")
    _say_live(remote.call("POST", name, "promote", json={"version": number}))


def _rollback(remote: "Remote", args: argparse.Namespace) -> None:
    _say_live(remote.call("POST", args.name, "rollback"))


def _remove(remote: "Remote", args: argparse.Namespace) -> None:
    name, number = _split(args.name)
    remote.call("DELETE", name, *(() if number is None else ("versions", str(number))))
    print(f"Removed {args.name}.")


def _split(reference: str) -> tuple[str, int | None]:
    name, at, number = reference.partition("@")
    if at and not number.isdecimal():
        raise SayableError(f"a version is a number, as in {name}@2.")
    return name, int(number) if at else None


def _say_live(result: dict[str, Any]) -> None:
    print(f"{result['name']}@{result['live']} is live as {result['name']}.")
