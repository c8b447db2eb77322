"""One engine, whether it is vLLM, the embedded engine or another OpenAI-compatible server."""

import asyncio
import logging
import re
from pathlib import Path
from time import monotonic
from typing import Any

import msgspec

from sayable_server.adapters.blank import BLANK
from sayable_server.engine.failures import reported, unavailable
from sayable_server.engine.launch import Launch
from sayable_server.engine.pool import Dropped, Pool, Response, Unreachable
from sayable_server.errors import ApiError
from sayable_server.settings import Settings
from sayable_server.wire import Json, decode, encode

log = logging.getLogger(__name__)

ADAPTER_PREFIX = "sayable-"
# A merged model's name may start the same.
_is_ours = re.compile(f"{ADAPTER_PREFIX}([0-9a-f]{{32}}|{BLANK})").fullmatch
MAX_RANK = 512  # The most that any vLLM takes.
_CHECK_SECONDS = 4
_ADAPTER_SECONDS = 120
# vLLM has no route that names its device. These cache settings are its CPU build's.
_CPU_CACHE = re.compile(rb'^vllm:cache_config_info.*[{,](block_size="128"|kv_cache_memory_bytes="\d)', re.MULTILINE)


class Model(msgspec.Struct, frozen=True):
    """An entry of the engine's /v1/models. `root` is the id or folder that its weights came from."""

    id: str
    root: str | None = None
    parent: str | None = None
    owned_by: str | None = None


class _Listing(msgspec.Struct):
    data: list[Model]


class Engine:
    def __init__(self, url: str, key: str | None, settings: Settings, launch: Launch | None = None) -> None:
        """`launch` is how a managed engine was started. An upstream doesn't tell its limits."""
        self.url = url
        self.name = "managed" if launch else url  # A managed engine's port is new on every start.
        self.max_rank = (launch and launch.number("--max-lora-rank")) or MAX_RANK
        self._slots = (launch and launch.number("--max-loras")) or 1
        self._loads_seen = 0
        self._managed = launch is not None
        self._wanted_model = None if launch else settings.model
        self._seeds = settings.seeds
        self._pool = Pool(
            url, {"content-type": "application/json"} | ({"authorization": f"Bearer {key}"} if key else {})
        )
        self.problem: str | None = "is starting"
        self.models: dict[str, Model] = {}
        self.adapters: frozenset[str] = frozenset()
        self.listed_at = 0.0
        self.in_flight = 0
        self.avoid_until = 0.0
        self._is_vllm_on_cpu = self._told_of_seeds = False
        self._slow_checks = 0

    def close(self) -> None:
        self._pool.close()

    @property
    def base(self) -> Model:
        """The model that adapters apply to. Known once a check has passed."""
        return next(iter(self.models.values()))

    @property
    def may_leak_adapters(self) -> bool:
        """vLLM's CPU build does once its last slot is filled, and it never empties one. See adapters/blank.py."""
        return self._is_vllm_on_cpu and self._loads_seen >= max(1, self._slots - 1)

    @property
    def _is_starting(self) -> bool:
        return self._managed and not self.models

    async def check(self) -> None:
        """See whether the engine answers, and what it holds."""
        try:
            await self._survey()
        except TimeoutError:
            self._slow_checks += 1
            # A busy engine may miss one check, and vLLM takes its port long before it answers.
            if self._slow_checks > 1 and not self._is_starting:
                self._mark("does not answer")
        except (Unreachable, Dropped) as error:
            if self._is_starting:
                self._mark("is starting")
            else:
                self._mark("can't be reached", str(error) or "it hangs up, or does not speak plain HTTP")
        except _Unfit as unfit:
            self._mark(str(unfit))
        else:
            self._slow_checks = 0
            self._mark(None)

    def _mark(self, problem: str | None, cause: str = "") -> None:
        """Callers are told the problem. Its cause may name hosts, so only the log gets that."""
        if problem is not None and problem != self.problem:
            log.warning("The engine at %s %s%s.", self.url, problem, cause and f": {cause}")
        elif problem is None and self.problem not in (None, "is starting"):
            log.info("The engine at %s answers again.", self.url)
        self.problem = problem

    async def _survey(self) -> None:
        asked_at = monotonic()
        listed = await self._list_models()
        served = [model for model in listed if not _is_ours(model.id)]
        models = [model for model in served if self._wanted_model in (None, model.id)]
        if not models:
            names = ", ".join(model.id for model in served[:20]) or "none"
            raise _Unfit(f"does not serve {self._wanted_model or 'a model'}. Its models: {names}")
        is_vllm = models[0].owned_by == "vllm"
        # vLLM goes on listing its models after its core has died.
        if is_vllm and (await self._get("/health"))[0] >= 500:
            raise _Unfit("is unhealthy")
        if self.problem is not None:
            self._is_vllm_on_cpu = is_vllm and await self._runs_on_cpu()
        self.models = {model.id: model for model in models}
        self._saw(frozenset(model.id for model in listed if _is_ours(model.id)))
        self.listed_at = asked_at

    def _saw(self, adapters: frozenset[str]) -> None:
        self._loads_seen += len(adapters - self.adapters)
        self.adapters = adapters

    async def _list_models(self) -> list[Model]:
        status, body = await self._get("/v1/models")
        if status in (401, 403):
            raise _Unfit("refuses this server's key. Set SAYABLE_UPSTREAM_KEY")
        if status == 429 and self.models:
            return list(self.models.values())  # A hosted API may tire of being asked, and still serve.
        if 300 <= status < 400 and self._wanted_model is None:
            raise _Unfit("redirects requests. Give --upstream the URL that it redirects to")
        if status >= 500:
            raise _Unfit(f"answers with status {status}")
        try:
            return msgspec.json.decode(body, type=_Listing).data
        except msgspec.DecodeError:
            if self._wanted_model is None:
                raise _Unfit("lists no models at /v1/models. Check its URL, or name its model with --model") from None
            return [Model(self._wanted_model)]

    async def _runs_on_cpu(self) -> bool:
        return b"+cpu" in (await self._get("/version"))[1] or bool(_CPU_CACHE.search((await self._get("/metrics"))[1]))

    async def _get(self, path: str) -> tuple[int, bytes]:
        async with asyncio.timeout(_CHECK_SECONDS):
            response = await self._pool.request("GET", path)
            return response.status, await response.read()

    async def chat(self, fields: Json) -> Response:
        """Start a completion. Closing the response stops it."""
        if "seed" in fields and self._drops_seeds():
            fields = {name: value for name, value in fields.items() if name != "seed"}
        return await self._post("/v1/chat/completions", fields)

    def _drops_seeds(self) -> bool:
        if self._seeds != "auto":
            return self._seeds == "drop"
        if self._is_vllm_on_cpu and not self._told_of_seeds:
            self._told_of_seeds = True
            log.warning("Ignoring `seed` in requests, because it can crash vLLM's CPU build. See --seeds.")
        return self._is_vllm_on_cpu

    async def complete(self, fields: Json) -> Any:
        """A plain completion for the server's own use."""
        return _loosely_decoded(await self._call("/v1/chat/completions", fields))

    async def load(self, name: str, folder: Path) -> None:
        try:
            await self._call("/v1/load_lora_adapter", {"lora_name": name, "lora_path": str(folder)})
        except ApiError as error:
            if "already been loaded" not in error.message:  # Names are content hashes, so that one is this one.
                raise _load_refusal(error, folder) from None
        self._saw(self.adapters | {name})

    async def unload(self, name: str) -> None:
        try:
            await self._call("/v1/unload_lora_adapter", {"lora_name": name})
        except ApiError as error:
            if error.status != 404:
                raise
        self.adapters -= {name}

    async def _call(self, path: str, fields: Json) -> bytes:
        try:
            async with asyncio.timeout(_ADAPTER_SECONDS):
                return await _read(await self._post(path, fields))
        except TimeoutError:
            raise unavailable("does not answer") from None

    async def _post(self, path: str, fields: Json) -> Response:
        if self.problem is not None:
            raise unavailable(self.problem)
        try:
            response = await self._pool.request("POST", path, encode(fields))
        except Unreachable as error:
            self._mark("can't be reached", str(error))
            raise unavailable("can't be reached") from None
        except Dropped:
            raise unavailable("closed the connection without answering") from None
        if response.status != 200:
            raise reported(_loosely_decoded(await _read(response)), response.status)
        return response


class _Unfit(Exception):
    """The engine answers, but can't serve."""


async def _read(response: Response) -> bytes:
    try:
        return await response.read()
    except Dropped:
        raise unavailable("stopped in the middle of its answer") from None


def _loosely_decoded(body: bytes) -> Any:
    try:
        return decode(body)
    except ValueError:
        return body.decode(errors="replace")


def _load_refusal(error: ApiError, folder: Path) -> ApiError:
    if error.is_passing or error.code == "engine_refused_key":
        return error
    if error.status == 404 and folder.name in error.message:
        message = f"The engine can't read {folder}. Share the data folder with it, and see --upstream-data-dir."
        return ApiError(409, "store_not_shared", message)
    if error.status in (404, 405):
        message = (
            "This engine can't load adapters. vLLM can, when it is started with --enable-lora and "
            "VLLM_ALLOW_RUNTIME_LORA_UPDATING=1."
        )
        return ApiError(409, "adapters_unsupported", message)
    reason = error.message.removeprefix("The engine failed: ")
    return ApiError(400, "invalid_adapter", f"The engine refused the adapter: {reason}")
