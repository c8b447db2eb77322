"""POST /v1/chat/completions, as plain ASGI so that no framework layer runs for each token."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter

import aiohttp
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Send

from sayable_server.asgi import body_parts, send_error, send_json, start_response, until_hang_up
from sayable_server.chat.exchange import Exchange, Outcome
from sayable_server.chat.relay import Relay
from sayable_server.chat.reply import Completion, Style
from sayable_server.chat.request import ChatRequest, parse
from sayable_server.engine.failures import broken_reply
from sayable_server.errors import ApiError, unexpected
from sayable_server.gateway import Gateway
from sayable_server.wire import Json, decode

log = logging.getLogger(__name__)

_LARGE_BODY = 256 * 1024  # Checking more than this could be heard as a pause in other calls.
_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",  # Or nginx would hold the reply back.
}


@dataclass(slots=True)
class ChatCall:
    """One request, from its body to its metrics."""

    gateway: Gateway
    headers: Headers
    receive: Receive
    send: Send
    exchange: Exchange = field(default_factory=Exchange)
    upstream: aiohttp.ClientResponse | None = None
    relay: Relay | None = None

    async def serve(self) -> None:
        metrics = self.gateway.metrics
        with metrics.in_flight.track_inprogress():
            try:
                self.exchange.outcome = await self._outcome()
                self.exchange.seconds = perf_counter() - self.exchange.started_at
                self.gateway.report(self.exchange)
                if self.exchange.outcome == "completed":
                    await self._keep_connection()
            finally:
                if self.upstream is not None:
                    self.upstream.close()

    async def _outcome(self) -> Outcome:
        try:
            await self._answer()
            error = self.relay.error if self.relay else None
        except ClientDisconnect:
            # Many clients leave on the finish reason, without waiting for the end of the stream.
            return "completed" if self.exchange.completion and self.exchange.completion.finished else "cancelled"
        except Exception as failure:
            error = failure if isinstance(failure, ApiError) else unexpected(failure)
            if self.relay is None:
                await send_error(self.send, error)
            else:
                await self.send({"type": "http.response.body", "body": self.relay.fail(error)})
        if error is None:
            return "completed"
        self.exchange.error = error
        if error.status in (500, 502):
            log.warning("A request to %s failed: %s", self.exchange.route, error.code)
        return "rejected" if error.status < 500 else "failed"

    async def _answer(self) -> None:
        gateway = self.gateway
        gateway.access.check_caller(self.headers)
        parts = body_parts(self.headers, self.receive, gateway.settings.max_body_mb)
        body = b"".join([part async for part in parts])
        request, fields = parse(body) if len(body) < _LARGE_BODY else await asyncio.to_thread(parse, body)
        style = Style.asked_for(self.headers, speech=not request.wants_data)
        self.exchange.messages = fields["messages"]
        self.exchange.route = gateway.route(request.model)
        self.exchange.completion = Completion(request.model, style, request.n or 1)
        async with until_hang_up(self.receive):
            with gateway.using(self.exchange.route):
                await self._complete(request, fields, self.exchange.completion)

    async def _complete(self, request: ChatRequest, fields: Json, completion: Completion) -> None:
        self.upstream = await self.gateway.chat(self.exchange.route, fields)
        headers = {"x-sayable-version": self.exchange.route.version}
        try:
            if request.stream:
                await start_response(self.send, 200, _STREAM_HEADERS | headers)
                self.relay = Relay(completion, wants_usage=request.wants_usage)
                # In a task of its own, each token wakes one coroutine and not this whole chain of them.
                await asyncio.create_task(self._stream(self.upstream.content, self.relay))
            else:
                await send_json(self.send, 200, _repaired(await self.upstream.read(), completion), headers)
        except aiohttp.ClientError:
            raise broken_reply("stopped in the middle of the reply") from None

    async def _stream(self, source: aiohttp.StreamReader, relay: Relay) -> None:
        # `send` waits while the caller's socket is full, and aiohttp then stops reading, so nothing piles up here.
        read, feed, send = source.readany, relay.feed, self.send
        while not relay.done:
            if ready := feed(await read()):
                await send({"type": "http.response.body", "body": ready, "more_body": not relay.done})

    async def _keep_connection(self) -> None:
        """The engine ends its response just after the last event. Seeing that end lets the connection be used again."""
        if self.upstream is not None and self.relay is not None and self.relay.done:
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(1):
                    await self.upstream.content.wait_eof()


def _repaired(body: bytes, completion: Completion) -> Json:
    try:
        return completion.repair_response(decode(body))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise broken_reply("sent a response that is not a chat completion") from None
