"""The routes under /admin/adapters. The application checks the admin key before any of them runs."""

from typing import Annotated

from fastapi import APIRouter, Body, Request
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from sayable_server import status
from sayable_server.adapters import changes
from sayable_server.adapters.checks import broken
from sayable_server.adapters.files import CONFIG, NO_PICKLES, WEIGHTS
from sayable_server.asgi import body_parts
from sayable_server.errors import ApiError
from sayable_server.gateway import Gateway
from sayable_server.wire import Json


def router(gateway: Gateway) -> APIRouter:
    routes = APIRouter(prefix="/admin/adapters")

    @routes.get("")
    async def list_adapters() -> Json:
        return await status.adapters(gateway)

    @routes.post("/{name}/versions")
    async def push(name: str, request: Request, force: bool = False) -> Json:
        gateway.engine.require_up()
        changes.check_name(gateway.catalog, name)
        form = await _upload(request, gateway.settings.max_adapter_mb)
        try:
            files = _files(form)
            version, moved = await changes.push(
                gateway.catalog, name, files[CONFIG].file, files[WEIGHTS].file, force=force
            )
        finally:
            await form.close()
        return {"name": name, "live": version.number, "digest": version.digest, "changed": moved}

    @routes.post("/{name}/promote")
    async def promote(name: str, version: Annotated[int, Body(embed=True)]) -> Json:
        return {"name": name, "live": (await changes.promote(gateway.catalog, name, version)).number}

    @routes.post("/{name}/rollback")
    async def rollback(name: str) -> Json:
        return {"name": name, "live": (await changes.rollback(gateway.catalog, name)).number}

    @routes.delete("/{name}")
    async def remove(name: str) -> Json:
        await changes.remove(gateway.catalog, name, None)
        return {"name": name, "removed": True}

    @routes.delete("/{name}/versions/{version}")
    async def remove_version(name: str, version: int) -> Json:
        await changes.remove(gateway.catalog, name, version)
        return {"name": name, "version": version, "removed": True}

    return routes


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
    files = {part.filename or "": part for _, part in form.multi_items() if isinstance(part, UploadFile)}
    for name in files.keys() - {CONFIG, WEIGHTS}:
        advice = NO_PICKLES if name.endswith((".bin", ".pt", ".pth", ".pkl")) else f"Send only {CONFIG} and {WEIGHTS}."
        raise broken(f"The upload holds a file called {name[:200]!r}. {advice}")
    for name in (CONFIG, WEIGHTS):
        if name not in files:
            raise broken(f"The upload has no {name}, or was cut short.")
    return files
