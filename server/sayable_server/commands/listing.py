"""What `sayable adapters list` prints."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

CHANGES_SHOWN = 5

Json = dict[str, Any]


def text(listing: Json) -> str:
    adapters = listing["adapters"]
    if not adapters:
        return f"No adapters for {listing['base_model']}. Add one with: sayable adapters push NAME DIR"
    versions = [row for adapter in adapters for row in _versions(adapter)]
    changes = [
        f"{_time(change['at'])}  {change_line(adapter['name'], change)}"
        for adapter in adapters
        for change in adapter["changes"][-CHANGES_SHOWN:]
    ]
    parts = [
        _table([("VERSION", "STATE", "RANK", "PUSHED", "DIGEST"), *versions]),
        *(_evidence(adapter) for adapter in adapters if adapter["canary"]),
        "\n".join(changes),
    ]
    return "\n\n".join(filter(None, parts))


def change_line(name: str, change: Json) -> str:
    subject = name if change["version"] is None else f"{name}@{change['version']}"
    return f"{subject}: {change['change'].replace('_', ' ')} by the {change['by']}. {change['reason']}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _versions(adapter: Json) -> Iterator[Sequence[str]]:
    serving = {adapter["live"]: "live"}
    if canary := adapter["canary"]:
        serving[canary["version"]] = f"canary {percent(canary['share'])}"
    for version in adapter["versions"]:
        if state := serving.get(version["version"]):
            state += "" if version["loaded"] else ", not loaded"
        else:
            state = "loaded" if version["loaded"] else "stored"
        label = f"{adapter['name']}@{version['version']}"
        yield label, state, str(version["rank"]), _time(version["pushed_at"]), version["digest"][:12]


def _evidence(adapter: Json) -> str:
    canary = adapter["canary"]
    seen = canary["conversations"]

    def rate(fault: Json, side: str) -> str:
        return f"{fault[side]} ({fault[side] / max(seen[side], 1):.0%})"

    def standing(fault: Json) -> str:
        if fault["cleared"]:
            return "cleared"
        return f"{fault['to_rollback']:.0%} of the way to a rollback" if fault["to_rollback"] else "undecided"

    rows = [(fault["fault"], rate(fault, "canary"), rate(fault, "live"), standing(fault)) for fault in canary["faults"]]
    title = (
        f"{adapter['name']}@{canary['version']} has had {seen['canary']} conversations since "
        f"{_time(canary['started_at'])}, and the live version {seen['live']}."
    )
    return f"{title}\n{_table([('FAULT', 'CANARY', 'LIVE', 'STANDING'), *rows])}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
