"""A push: check the files, store them, try them on the engine, and only then send callers there."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from sayable_server.adapters import changes, checks, effect
from sayable_server.adapters.catalog import Catalog
from sayable_server.adapters.files import NAME, NAME_RULE, Check
from sayable_server.adapters.index import Adapter, Author, Canary, Change
from sayable_server.adapters.loader import Loader
from sayable_server.errors import ApiError
from sayable_server.rollout import gate
from sayable_server.rollout.probes import Prompt
from sayable_server.route import UNKNOWN, Route


class OperatorOwned(Exception):
    """A bundled adapter gives way to whatever an operator has done with its name."""


def check_name(catalog: Catalog, name: str) -> None:
    if not NAME.fullmatch(name):
        raise ApiError(400, "invalid_name", NAME_RULE)
    if name in catalog.fleet.models or name == UNKNOWN.model:
        raise ApiError(409, "name_taken", f"The name {name} is taken. Choose another.")


@dataclass(frozen=True)
class Push:
    catalog: Catalog
    name: str
    keep_versions: int
    probes: Sequence[Prompt] = ()
    skip: frozenset[Check] = frozenset()
    share: float | None = None  # for a canary
    reason: str | None = None
    by: Author = "operator"  # The server pushes only the bundled adapters.
    is_given_up: Callable[[], Awaitable[bool]] | None = None

    async def run(self, config: BinaryIO, weights: BinaryIO) -> tuple[Adapter, list[Change]]:
        """The name as it is afterwards, and what changed."""
        catalog, store = self.catalog, self.catalog.store
        async with catalog.pushing:
            before = (await asyncio.to_thread(store.read)).adapters.get(self.name, Adapter())
            self._check_owner(before)
            with changes.writing(store), store.incoming() as folder:
                receive = partial(checks.receive, any_base="base" in self.skip, max_rank=catalog.fleet.max_rank)
                checked = await asyncio.to_thread(receive, config, weights, folder, catalog.fleet.base)
                async with store.lock():
                    await asyncio.to_thread(store.keep, folder, checked.digest)
            route = before.version_of(checked.digest, checked.rank).route(self.name)
            with catalog.using(route):
                findings = await self._try_out(before, route, fits=checked.fits)
                # The gate can take minutes, and whoever pressed Ctrl-C meanwhile doesn't expect the name to move.
                if self.is_given_up and await self.is_given_up():
                    raise ApiError(400, "push_given_up", "The connection closed before the push was done.")
                return await changes.apply(catalog, self.name, partial(self._edit, checked, findings))

    def _check_owner(self, adapter: Adapter) -> None:
        if self.by == "server" and adapter.last_number and not adapter.bundled:
            raise OperatorOwned

    async def _try_out(self, adapter: Adapter, route: Route, *, fits: bool) -> str:
        """Refuse the version, or say what was found."""
        loader = await self.catalog.load(route)
        known = adapter.find(int(route.version))
        if known is None and "effect" not in self.skip:
            await _check_effect(loader, route, fits=fits)
        if adapter.live is None:
            return "It is the first version."
        if known is not None and known in (adapter.live, adapter.on_trial):
            return "It was already serving."
        if "gate" in self.skip:
            return "The gate was skipped."
        live = adapter.live.route(self.name)
        result = await gate.compare(partial(loader.complete, route), partial(loader.complete, live), self.probes)
        if result.worse:
            findings = f"It is clearly worse than {live}. {result}"
            with suppress(ApiError):  # The refusal matters more than its record.
                await changes.apply(self.catalog, self.name, lambda _: [Change("refused", None, "server", findings)])
            raise ApiError(409, "gate_refused", f"The new version was refused. {findings} To overrule: --skip gate.")
        return f"It passed the gate. {result}"

    def _edit(self, checked: checks.Checked, findings: str, adapter: Adapter) -> list[Change]:
        self._check_owner(adapter)
        adapter.bundled = self.by == "server"
        version = adapter.version_of(checked.digest, checked.rank)
        canary = adapter.canary
        if version == adapter.live or (canary and (canary.version, canary.share) == (version.number, self.share)):
            return []
        adapter.add(version)
        made = changes.end_canary(adapter, version)
        reason = f"{self.reason} {findings}" if self.reason else findings
        if self.share and adapter.live:
            adapter.canary = Canary(version.number, self.share, round(time.time(), 3))
            made.append(Change("canary_started", version.number, self.by, reason))
        else:
            adapter.move_to(version)
            made.append(Change("pushed", version.number, self.by, reason))
        for old in adapter.surplus(self.keep_versions):
            adapter.drop(old)
            made.append(Change("removed", old.number, "server", f"--keep-versions is {self.keep_versions}."))
        return made


async def _check_effect(loader: Loader, route: Route, *, fits: bool) -> None:
    plain = await loader.send_to_base(Route(loader.engine.base.id), loader.engine.complete, effect.COMPARED)
    if effect.size(plain, await loader.complete(route, effect.COMPARED)) <= (0 if fits else effect.NOISE):
        cause = "It is untrained" if fits else "Its module paths don't match the model, or it is barely trained"
        raise checks.broken(f"The adapter doesn't change the model's output. {cause}. To overrule: --skip effect.")
