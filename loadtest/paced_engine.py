"""A stand-in engine that replays replies at a steady pace, in vLLM's chunks. The last message picks the reply.

It answers a request that offers tools with a call, and lists the adapters that it is told to load.
"""

import argparse
import asyncio
import json
import re
import zlib
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any

import msgspec
import uvloop
from aiohttp import web

MODEL = "stand-in"
REPLY_TOKENS = 71
# Model-written, in the style that chat models fall into. Pass a file of real replies for figures to publish.
SAMPLES = [
    "Sure! Here's how to **reset your router**:\n\n1. **Unplug it**: Take the power cable out and wait 30 seconds.\n"
    "2. **Plug it back in**: Give it about two minutes to start.\n3. **Check the lights**: The internet light should "
    "be steady green.\n\nIf that doesn't help, call us on 555-0142 and we'll test the line.",
    "Your order left our warehouse on Tuesday, so it should reach you by Friday. The driver will text you an hour "
    "before. If you aren't home, they'll leave it with a neighbour or try again the next working day. Is there "
    "anything else that I can help you with today?",
    "### Saving on a small income\n\nA few habits make the biggest difference:\n\n- **Pay yourself first.** Move $25 "
    "to savings on payday.\n- **Track spending** for a month, e.g. with a notebook.\n- **Cancel** what you don't "
    "use.\n\n*Small* amounts add up, so start with whichever feels easiest.",
]


def read_replies(path: Path | None) -> list[str]:
    return [json.loads(line)["text"] for line in path.read_bytes().splitlines() if line.strip()] if path else SAMPLES


def ten_megabytes(replies: list[str]) -> str:
    """Without those that could leave a block open. It would swallow the rest, and that is quick."""
    joined = "\n\n".join(reply for reply in replies if "```" not in reply and "<" not in reply)
    return (joined * (10**7 // len(joined) + 1))[: 10**7]


def tokens(text: str) -> list[str]:
    """Pieces about as long as a real tokenizer's."""
    return re.findall(r" ?[^\W\d]{1,8}|\d| ?[^\w\s]{1,3}|\s+", text)


def application(replies: list[list[str]], gap_seconds: float) -> web.Application:
    names = [MODEL]

    def event(choices: list[dict[str, Any]], **more: Any) -> bytes:
        chunk = {"id": "chatcmpl-8c5f2a9d41b7e630", "object": "chat.completion.chunk", "created": 1800000000}
        return b"data: %b\n\n" % msgspec.json.encode({**chunk, "model": MODEL, "choices": choices, **more})

    def choice(delta: dict[str, Any], finish_reason: str | None = None) -> list[dict[str, Any]]:
        return [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason, "token_ids": None}]

    @cache
    def token_event(token: str, calls_tool: bool) -> bytes:
        call = {"tool_calls": [{"index": 0, "function": {"arguments": token}}]}
        return event(choice(call if calls_tool else {"content": token}))

    async def chat(request: web.Request) -> web.StreamResponse:
        fields = await request.json()
        reply = replies[zlib.crc32(fields["messages"][-1]["content"].encode()) % len(replies)]
        usage = {"prompt_tokens": 20, "completion_tokens": len(reply), "total_tokens": 20 + len(reply)}
        if not fields.get("stream"):
            whole = {"index": 0, "message": {"role": "assistant", "content": "".join(reply)}, "finish_reason": "stop"}
            return web.json_response({"object": "chat.completion", "model": MODEL, "choices": [whole], "usage": usage})
        calls_tool = "tools" in fields
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(event(choice({"role": "assistant", "content": ""})))
        started_at = monotonic()
        for count, token in enumerate(reply, 1):
            await asyncio.sleep(started_at + count * gap_seconds - monotonic())
            await response.write(token_event(token, calls_tool))
        finish = event(choice({"content": ""}, "tool_calls" if calls_tool else "stop"))
        await response.write_eof(finish + event([], usage=usage) + b"data: [DONE]\n\n")
        return response

    async def models(request: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": name, "object": "model"} for name in names]})

    async def load(request: web.Request) -> web.Response:
        names.append((await request.json())["lora_name"])
        return web.Response()

    async def unload(request: web.Request) -> web.Response:
        names.remove((await request.json())["lora_name"])
        return web.Response()

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", chat), web.get("/v1/models", models), web.get("/health", models)])
    app.add_routes([web.post("/v1/load_lora_adapter", load), web.post("/v1/unload_lora_adapter", unload)])
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--replies", type=Path, help="JSON Lines with a `text` field")
    parser.add_argument("--tokens", type=int, default=REPLY_TOKENS, help="cut each reply off after this many")
    parser.add_argument("--gap-ms", type=float, default=20)
    args = parser.parse_args()
    app = application([tokens(text)[: args.tokens] for text in read_replies(args.replies)], args.gap_ms / 1000)
    loop = uvloop.new_event_loop()
    web.run_app(
        app, host="127.0.0.1", port=args.port, print=None, access_log=None, handler_cancellation=True, loop=loop
    )


if __name__ == "__main__":
    main()
