"""Serves the adapters that come with Sayable, on a server whose base model is theirs."""

import json
import logging
from pathlib import Path

from sayable_server.adapters import checks
from sayable_server.adapters.catalog import Catalog
from sayable_server.adapters.files import CONFIG, WEIGHTS
from sayable_server.adapters.push import OperatorOwned, Push, check_name
from sayable_server.errors import ApiError

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = _PACKAGE / "bundled_adapters"
FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1] / "adapters"
_REASON = "It came with Sayable."


async def offer(catalog: Catalog, keep_versions: int) -> None:
    for config_path in sorted(FOLDER.glob(f"*/{CONFIG}")):
        name = config_path.parent.name
        try:
            if checks.is_for(json.loads(config_path.read_bytes())["base_model_name_or_path"], catalog.fleet.base):
                check_name(catalog, name)
                push = Push(catalog, name, keep_versions, skip=frozenset(["gate"]), reason=_REASON, by="server")
                with config_path.open("rb") as config, config_path.with_name(WEIGHTS).open("rb") as weights:
                    await push.run(config, weights)
        except OperatorOwned:
            continue
        except (ApiError, OSError, ValueError, KeyError) as error:
            log.warning("Serving without the bundled adapter %s. %s", name, error)
