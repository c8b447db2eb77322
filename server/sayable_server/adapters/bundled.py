"""Serves the adapters that come with Sayable, on a server whose base model is theirs."""

import json
import logging
from pathlib import Path

from sayable_server.adapters import changes, checks
from sayable_server.adapters.catalog import Catalog
from sayable_server.adapters.files import CONFIG, WEIGHTS
from sayable_server.errors import ApiError

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = _PACKAGE / "bundled_adapters"
FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1] / "adapters"


async def offer(catalog: Catalog) -> None:
    for config_path in sorted(FOLDER.glob(f"*/{CONFIG}")):
        name = config_path.parent.name
        try:
            if checks.is_for(json.loads(config_path.read_bytes())["base_model_name_or_path"], catalog.engine.base):
                changes.check_name(catalog, name)
                with config_path.open("rb") as config, config_path.with_name(WEIGHTS).open("rb") as weights:
                    await changes.push(catalog, name, config, weights, bundled=True)
        except changes.OperatorOwned:
            continue
        except (ApiError, OSError, ValueError, KeyError) as error:
            log.warning("Serving without the bundled adapter %s. %s", name, error)
