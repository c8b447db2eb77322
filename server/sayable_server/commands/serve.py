"""`sayable serve`."""

import argparse
import os
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any, get_args

from sayable.errors import SayableError
from sayable_server.settings import SHARED_METRICS, Settings, load

_METAVARS = {
    "model": "ID",
    "upstream": "URL",
    "host": "ADDRESS",
    "data_dir": "DIR",
    "upstream_data_dir": "DIR",
    "probes": "FILE",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, field in Settings.model_fields.items():
        if field.description is None:
            continue
        options: dict[str, Any] = {"help": field.description, "default": None}
        if field.annotation is bool:
            options["action"] = "store_true"
        elif isinstance(field.default, str) and get_args(field.annotation):
            options["choices"] = get_args(field.annotation)
        else:
            options |= {"metavar": _METAVARS.get(name, "N"), "action": "append" if field.default == [] else "store"}
        if isinstance(field.default, str | int | float) and field.default:
            options["help"] += f" (default: {field.default})"
        parser.add_argument(f"--{name.replace('_', '-')}", **options)
    parser.add_argument("engine_args", nargs="*", metavar="-- ENGINE_ARG", help="passed on to the engine")
    parser.epilog = (
        "Each flag is also a variable, such as SAYABLE_DATA_DIR. Keys are only variables: SAYABLE_API_KEY guards "
        "inference, SAYABLE_ADMIN_KEY guards adapters, and SAYABLE_UPSTREAM_KEY is sent to the upstream."
    )


def run(args: argparse.Namespace) -> None:
    if os.name != "posix":
        raise SayableError("the server needs Linux or macOS. On Windows, run it under WSL.")
    settings = load(Settings, vars(args))
    with ExitStack() as stack:
        # prometheus-client reads this once, as it is imported.
        os.environ.pop(SHARED_METRICS, None)
        if settings.workers > 1:
            os.environ[SHARED_METRICS] = stack.enter_context(TemporaryDirectory(prefix="sayable-metrics-"))
        from sayable_server.server import serve  # Only now, so that --help and a wrong setting answer quickly.

        serve(settings)
