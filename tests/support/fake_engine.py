"""A scripted engine with vLLM's routes, for faults that a real one won't show on demand."""

import asyncio
import json
import threading
from contextlib import suppress
from pathlib import Path

from aiohttp import web

MODEL = "fake/model"
USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
DONE = b"data: [DONE]\n\n"
BREAK = object()


def chunk(content=None, *, finish=None, index=0, logprobs=None, **delta):
    if content is not None:
        delta["content"] = content
    return {"choices": [{"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": finish}]}


def says(text, finish="stop"):
    """A script that streams the text three characters at a time, with the last of it beside the finish reason."""
    *pieces, last = [text[start : start + 3] for start in range(0, len(text), 3)] or [""]
    ending = [chunk(last, finish=finish), {"choices": [], "usage": USAGE}, DONE]
    return [chunk("", role="assistant"), *map(chunk, pieces), *ending]


def plain(*messages, finish="stop"):
    choices = [
        {"index": index, "message": {"role": "assistant", **message}, "finish_reason": finish}
        for index, message in enumerate(messages)
    ]
    return {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "choices": choices, "usage": USAGE}


class FakeEngine:
    """Set `script` for streams: chunks, raw bytes, seconds or an Event to wait for, or BREAK to drop the connection.

    `response` is the (status, body) of any other chat request, or of all of them if its status isn't 200. With neither
    set, a reply is the name of the model that was asked for. `gate` is an Event to wait for before answering at all.
    `voices` has the reply of an adapter by its rank: a text, a text and a finish reason, or an error's status.
    """

    def __init__(self, model=MODEL, *, key=None, loads_adapters=True):
        self.model, self.key, self.loads_adapters = model, key, loads_adapters
        self.port = 0
        self.adapters, self._ranks = {}, {}
        self.open_requests = 0
        self._loop = asyncio.new_event_loop()
        self.reset()

    def reset(self):
        self.script = self.response = self.gate = self.load_failure = None
        self.adapter_effect = 1.0
        self.voices = {}
        self.is_healthy = True
        self.requests, self.headers, self.ports = [], [], []
        self.bytes_sent = 0

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self.adapters.clear()

    async def _start(self):
        @web.middleware
        async def check_key(request, handler):
            if self.key and request.headers.get("authorization") != f"Bearer {self.key}":
                return web.json_response({"error": "Unauthorized"}, status=401)
            return await handler(request)

        app = web.Application(middlewares=[check_key], client_max_size=0)
        app.add_routes([web.get("/v1/models", self._models), web.post("/v1/chat/completions", self._chat)])
        if self.loads_adapters:
            app.router.add_post("/v1/load_lora_adapter", self._load)
            app.router.add_post("/v1/unload_lora_adapter", self._unload)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def _models(self, request):
        if not self.is_healthy:
            return _error(500, "Unhealthy.")
        return web.json_response({"data": [{"id": name} for name in (self.model, *self.adapters)]})

    async def _load(self, request):
        fields = await request.json()
        if self.load_failure:
            return _error(*self.load_failure)
        if fields["lora_name"] in self.adapters:
            return _error(400, f"The lora adapter '{fields['lora_name']}' has already been loaded.")
        folder = Path(fields["lora_path"])
        if not folder.exists():  # noqa: ASYNC240 (nothing here is in a hurry)
            return _error(404, f"No adapter found for {folder}")
        self.adapters[fields["lora_name"]] = folder
        self._ranks[fields["lora_name"]] = json.loads((folder / "adapter_config.json").read_bytes())["r"]
        return web.Response(text="Success")

    async def _unload(self, request):
        known = self.adapters.pop((await request.json())["lora_name"], None)
        return web.Response(text="Success") if known else _error(404, "The lora adapter cannot be found.")

    async def _chat(self, request):
        fields = await request.json()
        self.requests.append(fields)
        self.headers.append(request.headers)
        self.ports.append(request.transport.get_extra_info("peername")[1])
        model = fields["model"]
        if model != self.model and model not in self.adapters:
            return _error(404, f"The model `{model}` does not exist.")
        self.open_requests += 1
        try:
            await _wait(self.gate)
            if self.response and (self.response[0] != 200 or not fields.get("stream")):
                return web.json_response(self.response[1], status=self.response[0])
            voice = self.voices.get(self._ranks.get(model), model)
            if isinstance(voice, int) and fields.get("stream"):
                return _error(voice, "It broke.")
            text, finish = voice if isinstance(voice, tuple) else (str(voice), "stop")
            if fields.get("stream"):
                return await self._stream(request, model, self.script or says(text, finish))
            answer = plain({"content": text}, finish=finish)
            if fields.get("logprobs"):
                rival = {"token": "a", "logprob": -1.0 if model == self.model else -1.0 - self.adapter_effect}
                answer["choices"][0]["logprobs"] = {"content": [{**rival, "top_logprobs": [rival]}]}
            return web.json_response(answer)
        finally:
            self.open_requests -= 1

    async def _stream(self, request, model, script):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        with suppress(ConnectionError):
            for step in script:
                if step is BREAK:
                    await asyncio.sleep(0.1)
                    request.transport.abort()
                elif isinstance(step, float):
                    await asyncio.sleep(step)
                elif isinstance(step, threading.Event):
                    await _wait(step)
                else:
                    data = step if isinstance(step, bytes) else as_event(step, model)
                    await response.write(data)
                    self.bytes_sent += len(data)
        return response


def as_event(fields, model=MODEL):
    envelope = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}
    return f"data: {json.dumps(envelope | fields)}\n\n".encode()


async def _wait(event):
    while event is not None and not event.is_set():  # noqa: ASYNC110 (the event belongs to the test's thread)
        await asyncio.sleep(0.01)


def _error(status, message):
    return web.json_response({"error": {"message": message, "code": status}}, status=status)
