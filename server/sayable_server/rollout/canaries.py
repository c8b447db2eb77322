"""Acts on the canaries' verdicts. Every gateway may, and the first one to do so makes the change."""

import logging
from functools import partial

from sayable_server.adapters import changes
from sayable_server.adapters.catalog import Catalog
from sayable_server.adapters.index import Adapter, Change
from sayable_server.errors import ApiError
from sayable_server.rollout.trial import Trial

log = logging.getLogger(__name__)


async def settle(catalog: Catalog) -> None:
    for name, trial in catalog.trials.items():
        await trial.pool()
        if trial.verdict is None:
            continue
        try:
            await changes.apply(catalog, name, partial(_conclude, trial))
        except ApiError as error:  # The next round tries again.
            if not trial.is_overdue:
                log.error("The verdict on %s can't be saved. %s", trial.route, error.message)
            trial.is_overdue = True


def _conclude(trial: Trial, adapter: Adapter) -> list[Change]:
    version = adapter.on_trial
    if version is None or trial.verdict is None or adapter.canary != trial.canary:
        return []  # An operator or another gateway was quicker.
    kind, reason = trial.verdict
    adapter.canary = None
    if kind == "promoted":
        adapter.move_to(version)
    return [Change(kind, version.number, "server", reason)]
