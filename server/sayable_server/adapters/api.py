"""The routes under /admin/adapters. The application checks the admin key before any of them runs."""

import asyncio
from typing import Annotated, get_args

import msgspec
from fastapi import APIRouter, Body, Query, Request
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from sayable_server import status
from sayable_server.adapters import changes
from sayable_server.adapters.catalog import FOLLOW_SECONDS
from sayable_server.adapters.checks import broken
from sayable_server.adapters.files import CONFIG, NO_PICKLES, PROBES, WEIGHTS, Check
from sayable_server.adapters.index import Adapter
from sayable_server.adapters.push import Push, check_name
from sayable_server.asgi import body_parts
from sayable_server.errors import ApiError
from sayable_server.gateway import Gateway
from sayable_server.rollout import probes
from sayable_server.upkeep import TICK_SECONDS
from sayable_server.wire import Json

_NO_CONTROLS = r"^[^\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]*$"  # In a syntax that any OpenAPI tool reads.
Reason = Annotated[str | None, Query(max_length=500, pattern=_NO_CONTROLS, description="For the log of changes.")]


def router(gateway: Gateway) -> APIRouter:
    routes = APIRouter(prefix="/admin/adapters")
    settings = gateway.settings

    async def changed(name: str, adapter: Adapter) -> Json:
        if settings.workers > 1:  # The operator's next call may reach any of them.
            await asyncio.sleep(TICK_SECONDS + FOLLOW_SECONDS + 0.25)
        return status.describe(gateway.catalog, name, adapter)

    @routes.get("")
    async def list_adapters() -> Json:
        return await status.adapters(gateway)

    @routes.post("/{name}/versions")
    async def push(
        name: str,
        request: Request,
        canary: Annotated[float | None, Query(gt=0, lt=100, description="A percentage of conversations.")] = None,
        skip: Annotated[list[Check] | None, Query()] = None,
        force: Annotated[bool, Query(description="Skip every check that can be skipped.")] = False,
        reason: Reason = None,
    ) -> Json:
        gateway.fleet.require_up()
        check_name(gateway.catalog, name)
        form = await _upload(request, settings.max_adapter_mb)
        try:
            files = _files(form)
            prompts = await _own_probes(form) or await asyncio.to_thread(probes.of_server, settings.probes)
            skipped = frozenset(get_args(Check) if force else skip or ())
            job = Push(
                gateway.catalog,
                name,
                settings.keep_versions,
                probes=prompts,
                skip=skipped,
                share=canary and canary / 100,
                reason=reason,
                is_given_up=request.is_disconnected,
            )
            adapter, made = await job.run(files[CONFIG].file, files[WEIGHTS].file)
        finally:
            await form.close()
        return await changed(name, adapter) | {"changed": bool(made), "made": msgspec.to_builtins(made)}

    @routes.post("/{name}/promote")
    async def promote(
        name: str, version: Annotated[int | None, Body(embed=True)] = None, reason: Reason = None
    ) -> Json:
        return await changed(name, await changes.promote(gateway.catalog, name, version, reason))

    @routes.post("/{name}/rollback")
    async def rollback(name: str, reason: Reason = None) -> Json:
        return await changed(name, await changes.rollback(gateway.catalog, name, reason))

    @routes.delete("/{name}")
    async def remove(name: str, reason: Reason = None) -> Json:
        return await changed(name, await changes.remove(gateway.catalog, name, None, reason))

    @routes.delete("/{name}/versions/{version}")
    async def remove_version(name: str, version: int, reason: Reason = None) -> Json:
        return await changed(name, await changes.remove(gateway.catalog, name, version, reason))

    return routes


async def _own_probes(form: FormData) -> list[probes.Prompt]:
    part = form.get(PROBES)
    if part is None:
        return []
    if isinstance(part, str):
        raise ApiError(400, "invalid_probes", f"Send `{PROBES}` as a file.")
    return await asyncio.to_thread(probes.read_probes, part.filename or "", await part.read(probes.MAX_BYTES + 1))


async def _upload(request: Request, limit_mb: int) -> FormData:
    """Read the form here, since FastAPI would read one of any size."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise broken(f"Send {CONFIG} and {WEIGHTS} as the files of a multipart form.")
    parts = body_parts(request.headers, request.receive, limit_mb)
    try:
        return await MultiPartParser(request.headers, parts, max_files=8, max_fields=8).parse()
    except (MultiPartException, ValueError) as error:
        raise broken(f"The upload is not a well-formed multipart form: {error}") from None
    except OSError as error:
        raise ApiError(
            507, "store_failed", f"Can't keep the upload in the temporary folder: {error.strerror}."
        ) from None


def _files(form: FormData) -> dict[str, UploadFile]:
    parts = (part for field, part in form.multi_items() if field != PROBES)
    files = {part.filename or "": part for part in parts if isinstance(part, UploadFile)}
    for name in files.keys() - {CONFIG, WEIGHTS}:
        advice = NO_PICKLES if name.endswith((".bin", ".pt", ".pth", ".pkl")) else f"Send only {CONFIG} and {WEIGHTS}."
        raise broken(f"The upload holds a file called {name[:200]!r}. {advice}")
    for name in (CONFIG, WEIGHTS):
        if name not in files:
            raise broken(f"The upload has no {name}, or was cut short.")
    return files
