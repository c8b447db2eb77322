"""POST /v1/chat/completions, as plain ASGI so that no framework layer runs for each token."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from time import monotonic, perf_counter

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Send

from sayable_server.asgi import body_parts, send_error, send_json, start_response
from sayable_server.chat.conversation import identify
from sayable_server.chat.deadline import Stalled, Watch
from sayable_server.chat.exchange import Exchange, Outcome
from sayable_server.chat.relay import Relay
from sayable_server.chat.reply import Completion, Style
from sayable_server.chat.request import ChatRequest, parse
from sayable_server.engine.client import Engine
from sayable_server.engine.failures import broken_reply, unavailable
from sayable_server.engine.pool import Dropped, Response
from sayable_server.errors import ApiError, unexpected
from sayable_server.gateway import Gateway
from sayable_server.line import Line, ignore
from sayable_server.wire import Headers, Json, decode

MOST_REPLICAS_TRIED = 3  # A request that brings engines down must not get to all of them.
AVOID_SECONDS = 10  # A replica that stalls may still pass its health checks.
BODY_SECONDS = 30  # Or callers who never finish a request could fill the server.
_LARGE_BODY = 256 * 1024  # Checking more than this could be heard as a pause in other calls.
_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "transfer-encoding": "chunked",  # Which is how a Line writes.
    "cache-control": "no-cache",
    "x-accel-buffering": "no",  # Or nginx would hold the reply back.
}


@dataclass(slots=True)
class ChatCall:
    """One request, from its body to its observers."""

    gateway: Gateway
    headers: Headers
    line: Line
    receive: Receive
    send: Send
    exchange: Exchange = field(default_factory=Exchange)
    relay: Relay | None = None  # There is one once the stream's headers have gone out.

    async def serve(self) -> None:
        exchange = self.exchange
        with self.gateway.metrics.in_flight.track_inprogress():
            exchange.outcome = await self._outcome()
            exchange.seconds = perf_counter() - exchange.started_at
            self.gateway.report(exchange)

    async def _outcome(self) -> Outcome:
        exchange = self.exchange
        try:
            self.gateway.access.check_caller(self.headers)
            with self.gateway.places.held():
                await self._answer()
        except ClientDisconnect:
            # Many clients leave on the finish reason, without waiting for the end of the stream.
            return "completed" if exchange.completion and exchange.completion.finished else "cancelled"
        except Exception as failure:
            exchange.error = error = failure if isinstance(failure, ApiError) else unexpected(failure)
        else:
            return "completed"
        if self.relay is None:
            await send_error(self.send, error)
        else:
            await self.send({"type": "http.response.body", "body": self.relay.fail(error)})
        return "rejected" if error.status < 500 else "failed"

    async def _answer(self) -> None:
        exchange, body = self.exchange, await self._read_body()
        request, fields = parse(body) if len(body) < _LARGE_BODY else await asyncio.to_thread(parse, body)
        style = Style.asked_for(self.headers, speech=not request.wants_data)
        exchange.messages = fields["messages"]
        exchange.conversation = identify(self.headers, body, exchange.messages)
        exchange.route = self.gateway.route(request.model, exchange.conversation)
        exchange.completion = Completion(request.model, style, request.n or 1)
        await self._try_replicas(request, fields, exchange.completion)

    async def _read_body(self) -> bytes:
        parts = body_parts(self.headers, self.receive, self.gateway.settings.max_body_mb)
        with Watch(self.gateway.watchdog, self.line, self._late_body):
            return b"".join([part async for part in parts])

    def _late_body(self) -> ApiError | None:
        is_late = perf_counter() - self.exchange.started_at > BODY_SECONDS
        return ApiError(408, "request_timeout", f"The request's body took over {BODY_SECONDS} s.") if is_late else None

    async def _try_replicas(self, request: ChatRequest, fields: Json, completion: Completion) -> None:
        """Until the caller has got something of the reply, another replica can take over unnoticed."""
        gateway, route = self.gateway, self.exchange.route
        tried: list[Engine] = []
        if not (engines := gateway.engines_for(route, tried)):
            raise unavailable(gateway.fleet.problem or f"for {route} can't be reached")
        while True:
            engine = gateway.fleet.choose(engines, self.exchange.conversation)
            engine.in_flight += 1
            try:
                with gateway.using(engine, route), gateway.metrics.on_replica[engine.name].track_inprogress():
                    return await self._complete(engine, request, fields, completion)
            except ApiError as error:
                tried.append(engine)
                engines = gateway.engines_for(route, tried)
                is_heard = self.relay is not None and self.relay.has_output
                if is_heard or not engines or len(tried) == MOST_REPLICAS_TRIED or not error.is_the_servers:
                    raise
            finally:
                engine.in_flight -= 1
            gateway.metrics.failovers.labels(engine.name).inc()
            if self.relay is not None:
                self.relay.restart()
            completion.replies.clear()

    async def _complete(self, engine: Engine, request: ChatRequest, fields: Json, completion: Completion) -> None:
        route = self.exchange.route
        headers = {"x-sayable-version": route.version}

        def is_lost() -> bool:
            """A machine that has gone closes no connection, but the health checks notice."""
            return engine.problem is not None and bool(self.gateway.engines_for(route, ()))

        watchdog, upstream = self.gateway.watchdog, None
        try:
            with Watch(watchdog, self.line, watchdog.stall(self._progress if request.stream else None, is_lost)):
                start = partial(self.gateway.chat, engine, route)
                upstream = await self.gateway.shapes.fit(route.model, fields, start)
                if not request.stream:
                    return await send_json(self.send, 200, _repaired(await upstream.read(), completion), headers)
                if self.relay is None:
                    await start_response(self.send, 200, _STREAM_HEADERS | headers)
                    self.relay = Relay(completion, wants_usage=request.wants_usage)
                await self.send({"type": "http.response.body", "body": await self._stream(upstream, self.relay)})
        except Stalled as stall:
            if self.line.is_full:  # It is the caller who has stopped reading.
                self.line.transport.abort()
                await asyncio.sleep(0)  # Until uvicorn knows, it would log the unfinished response as a bug.
                raise ClientDisconnect from None
            if engine.problem is None:
                engine.avoid_until = monotonic() + AVOID_SECONDS
            self.gateway.metrics.deadlines.labels(route.model, route.version, stall.deadline).inc()
            raise
        except Dropped:
            raise broken_reply("stopped in the middle of the reply") from None
        finally:
            self.line.on_full = ignore
            if upstream is not None:
                upstream.close(soon=self.relay is not None and self.relay.done)

    def _progress(self) -> int:
        return self.relay.progress if self.relay else 0

    def _stream(self, upstream: Response, relay: Relay) -> asyncio.Future[bytes]:
        """Tokens go from one socket to the other while the task sleeps. It wakes for the stream's last bytes."""
        last: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        feed, write = relay.feed, self.line.write

        def take(part: bytes) -> None:
            if last.done():
                return
            try:
                ready = feed(part)
            except Exception as error:
                last.set_exception(error)
                return
            if relay.done:
                last.set_result(ready)
            elif ready:
                write(ready)

        self.line.on_full = upstream.pause  # So that nothing piles up here.
        upstream.stream(take)
        return last


def _repaired(body: bytes, completion: Completion) -> Json:
    try:
        return completion.repair_response(decode(body))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise broken_reply("sent a response that is not a chat completion") from None
