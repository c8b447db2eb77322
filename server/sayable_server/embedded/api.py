"""The part of vLLM's HTTP API that the gateway uses."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from sayable_server.access import bears
from sayable_server.chat.request import ChatRequest, parse
from sayable_server.embedded import prompts
from sayable_server.embedded.cache import Memory
from sayable_server.embedded.model import BatchedModel, Lora
from sayable_server.embedded.sampling import Sampler
from sayable_server.embedded.scheduler import Scheduler
from sayable_server.embedded.sequence import Sequence, Step
from sayable_server.errors import ApiError, unexpected
from sayable_server.wire import DONE, Json, event

MAX_WAITING = 256


class Api:
    def __init__(self, name: str, model: BatchedModel, tokenizer: Any, scheduler: Scheduler, context: int) -> None:
        self._name = name
        self._model = model
        self._tokenizer = tokenizer
        self._scheduler = scheduler
        self._context = context
        self._loras: dict[str, Lora] = {}
        self._defaults = {name: value for name, value in model.defaults.to_diff_dict().items() if value is not None}
        ends = self._defaults.get("eos_token_id", [])
        self._end_tokens = list({*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None})

    def application(self, key: str | None) -> web.Application:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            try:
                if key and request.path != "/metrics" and not bears(request.headers.get("authorization", ""), key):
                    raise ApiError(401, "invalid_api_key", "The engine's key is missing or wrong.")
                return await handler(request)
            except web.HTTPException:
                raise
            except ConnectionError:
                return web.Response()  # The gateway hung up, so nobody reads this.
            except Exception as failure:
                error = failure if isinstance(failure, ApiError) else unexpected(failure)
                return web.json_response(error.body(), status=error.status)

        app = web.Application(middlewares=[guard], client_max_size=0)  # The gateway limits the size.
        app.router.add_get("/v1/models", self._models)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_post("/v1/load_lora_adapter", self._load)
        app.router.add_post("/v1/unload_lora_adapter", self._unload)
        app.router.add_post("/v1/chat/completions", self._chat)
        return app

    async def _models(self, request: web.Request) -> web.Response:
        adapters = [{"id": name, "parent": self._name} for name in self._loras]
        return web.json_response({"object": "list", "data": [{"id": self._name, "root": self._name}, *adapters]})

    async def _metrics(self, request: web.Request) -> web.Response:
        running, waiting = len(self._scheduler.running), self._scheduler.waiting.qsize()
        return web.Response(text=f"vllm:num_requests_running {running}\nvllm:num_requests_waiting {waiting}\n")

    async def _load(self, request: web.Request) -> web.Response:
        fields = await request.json()
        try:
            lora = await asyncio.to_thread(self._model.read_lora, Path(fields["lora_path"]))
        except Exception as error:  # PEFT and safetensors have many kinds, and each means a bad adapter.
            raise ApiError(400, "invalid_adapter", str(error)) from None
        self._loras.setdefault(fields["lora_name"], lora)
        return web.Response(text="Success")

    async def _unload(self, request: web.Request) -> web.Response:
        self._loras.pop((await request.json())["lora_name"], None)
        return web.Response(text="Success")

    async def _chat(self, http: web.Request) -> web.StreamResponse:
        request, fields = parse(await http.read())
        if request.model != self._name and request.model not in self._loras:
            raise ApiError(404, "model_not_found", f"The model `{request.model}` does not exist.", "model")
        if self._scheduler.waiting.qsize() >= MAX_WAITING:
            raise ApiError(429, "engine_busy", "The embedded engine has too many requests waiting. Try again.")
        lora = self._loras.get(request.model)
        prompts.check_supported(request, self._model.config.vocab_size)
        prompt, room = await asyncio.to_thread(
            prompts.encode, request, fields["messages"], self._tokenizer, self._context
        )

        loop = asyncio.get_running_loop()
        steps: asyncio.Queue[Step | Exception] = asyncio.Queue()
        sequences = [
            Sequence(
                request,
                choice,
                prompt,
                room,
                end_tokens=([] if request.ignore_eos else self._end_tokens) + (request.stop_token_ids or []),
                lora=lora,
                memory=Memory((request.model, request.cache_salt)),
                sampler=Sampler(request, self._defaults, choice),
                tokenizer=self._tokenizer,
                deliver=lambda step: loop.call_soon_threadsafe(steps.put_nowait, step),
            )
            for choice in range(request.n or 1)
        ]
        try:
            for sequence in sequences:
                self._scheduler.waiting.put(sequence)
            if request.stream:
                return await _stream(http, request, sequences, _until_finished(steps, len(sequences)))
            return _whole(request, sequences, [step async for step in _until_finished(steps, len(sequences))])
        finally:
            for sequence in sequences:
                sequence.over = True


async def _until_finished(steps: asyncio.Queue[Step | Exception], choices: int) -> AsyncIterator[Step]:
    while choices:
        step = await steps.get()
        if isinstance(step, Exception):
            raise step
        choices -= step.finish_reason is not None
        yield step


async def _stream(
    http: web.Request, request: ChatRequest, sequences: list[Sequence], steps: AsyncIterator[Step]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(http)
    envelope = _envelope(request, "chat.completion.chunk")
    for sequence in sequences:
        opening = {"index": sequence.choice, "delta": {"role": "assistant", "content": ""}, "finish_reason": None}
        await response.write(event({**envelope, "choices": [opening]}))
    try:
        async for step in steps:
            if step.text or step.logprobs or step.finish_reason:
                choice = _choice([step]) | {"delta": {"content": step.text}}
                await response.write(event({**envelope, "choices": [choice]}))
        usage = event({**envelope, "choices": [], "usage": _usage(sequences)}) if request.wants_usage else b""
        await response.write_eof(usage + DONE)
    except ApiError as error:
        await response.write_eof(event(error.body()))
    return response


def _whole(request: ChatRequest, sequences: list[Sequence], steps: list[Step]) -> web.Response:
    choices = []
    for sequence in sequences:
        own = [step for step in steps if step.choice == sequence.choice]
        message = {"role": "assistant", "content": "".join(step.text for step in own)}
        choices.append(_choice(own) | {"message": message})
    return web.json_response({**_envelope(request, "chat.completion"), "choices": choices, "usage": _usage(sequences)})


def _envelope(request: ChatRequest, kind: str) -> Json:
    return {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": kind, "created": int(time.time()), "model": request.model}


def _choice(steps: list[Step]) -> Json:
    logprobs = {"content": [step.logprobs for step in steps]} if steps[0].logprobs else None
    return {"index": steps[0].choice, "logprobs": logprobs, "finish_reason": steps[-1].finish_reason}


def _usage(sequences: list[Sequence]) -> Json:
    prompt, generated = len(sequences[0].prompt), sum(len(sequence.generated) for sequence in sequences)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": generated,
        "total_tokens": prompt + generated,
        "prompt_tokens_details": {"cached_tokens": sequences[0].cached_tokens},
    }
