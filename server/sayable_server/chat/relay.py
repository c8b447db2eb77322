"""Turns the engine's event stream into the caller's. Bytes in, bytes out, and no I/O: this runs for every token."""

from sayable_server.chat.reply import Completion, Reply, calls_tool, finish_reason_of
from sayable_server.chat.template import Template
from sayable_server.engine.failures import broken_reply, reported
from sayable_server.errors import ApiError
from sayable_server.settings import MEGABYTE
from sayable_server.wire import DONE, Json, decode, event

MAX_EVENT_BYTES = 4 * MEGABYTE
_ENVELOPE = ("id", "object", "created", "model")


class Relay:
    __slots__ = (
        "_completion",
        "_introduced",
        "_last_chunk",
        "_other_output",
        "_ours",
        "_out",
        "_partial_line",
        "_template",
        "_wants_usage",
        "done",
    )

    def __init__(self, completion: Completion, *, wants_usage: bool) -> None:
        self._completion = completion
        self._wants_usage = wants_usage
        self._ours: Json = {"model": completion.model}  # The fields of a chunk that are not the engine's to set.
        self._introduced: set[int] = set()  # The choices that another replica began.
        self._partial_line = bytearray()
        self._last_chunk: Json = {}
        self._other_output = 0  # Deltas with more than text, such as reasoning or a tool call.
        self._out: list[bytes] = []
        self._template: Template | None = None
        self.done = False

    @property
    def progress(self) -> int:
        return self._other_output + sum(reply.deltas for reply in self._completion.replies.values())

    @property
    def has_output(self) -> bool:
        return bool(self._other_output) or any(reply.has_output for reply in self._completion.replies.values())

    def restart(self) -> None:
        """Go on with another replica's stream as if it were the first one's, of which there was no output."""
        self._ours |= {name: self._last_chunk[name] for name in ("id", "created") if name in self._last_chunk}
        self._introduced.update(self._completion.replies)
        self._partial_line, self._template = bytearray(), None

    def feed(self, data: bytes) -> bytes:
        """Everything to send for one read from the engine. An empty read means that its stream is over.

        Raises ApiError if the stream is broken. `fail` or `restart` comes next.
        """
        template = self._template
        if template is not None and not self._partial_line and (ready := template.relay(data)) is not None:
            return ready
        starts_event = not self._partial_line
        lines = self._whole_lines(data or b"\n")
        try:
            for line in lines:
                if line.startswith(b"data:") and not self.done:
                    self._event(line[5:])
            if template is None and starts_event and len(lines) == 2 and data.endswith(b"\n\n"):
                self._learn_template(data)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise broken_reply("sent a chunk that is not a chat completion") from None
        if len(self._partial_line) > MAX_EVENT_BYTES:
            raise broken_reply("sent a chunk that never ends")
        if not data and not self.done:
            if not self._completion.finished:
                raise broken_reply("stopped in the middle of the reply")
            self._end()
        return self._take()

    def fail(self, error: ApiError) -> bytes:
        """End the stream with an error, after the text that was held back."""
        for index, reply in self._completion.replies.items():
            self._send_text(index, reply.flush())
        self._out.append(event(error.body()))
        self.done = True
        return self._take()

    def _whole_lines(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines and self._partial_line:
            lines[0] = bytes(self._partial_line + lines[0])
            self._partial_line.clear()
        self._partial_line += rest
        return lines

    def _learn_template(self, data: bytes) -> None:
        replies = self._completion.replies
        if data.startswith(b"data:") and self._completion.choices == len(replies) == 1:
            self._template = Template.learn(data, next(iter(replies.values())), self._ours)

    def _take(self) -> bytes:
        ready = b"".join(self._out)
        self._out.clear()
        return ready

    def _event(self, payload: bytes) -> None:
        if len(payload) < 16 and payload.strip() in (b"[DONE]", b""):
            if payload.strip():
                self._end()
            return
        chunk = decode(payload)
        choices = chunk.get("choices")
        if chunk.get("error") or chunk.get("object") == "error":
            raise reported(chunk)
        chunk |= self._ours
        if usage := chunk.get("usage"):
            self._completion.usage = usage
            if not self._wants_usage:
                del chunk["usage"]
        if not choices:
            # A client that didn't ask for usage may crash on a chunk with no choices.
            if usage and self._wants_usage:
                self._out.append(event({**chunk, "choices": []}))
        elif len(choices) == 1:
            self._choice(chunk, choices[0])
        else:
            for choice in choices:
                self._choice({**chunk, "choices": [choice]}, choice)

    def _choice(self, chunk: Json, choice: Json) -> None:
        self._last_chunk = chunk
        index = choice.get("index", 0)
        reply = self._completion.replies.get(index)
        if reply is None:
            reply = self._completion.replies[index] = Reply(self._completion.style, streamed=True)
        delta = choice.get("delta") or {}
        text = delta.get("content")
        pieces = reply.feed(text) if text else []
        finish_reason = finish_reason_of(choice)
        if index in self._introduced:
            delta.pop("role", None)  # Clients join the deltas, and would make it "assistantassistant".
        if finish_reason or choice.get("logprobs") or any(map(delta.get, delta.keys() - {"content", "role"})):
            self._other_output += 1

        if finish_reason or calls_tool(delta):
            # Text gets chunks of its own, since Pipecat drops any that shares a delta with a tool call.
            self._send_text(index, pieces + reply.flush(), delta.get("role"))
            reply.called_tool |= calls_tool(delta)
            delta.pop("content", None)
            if len(calls := delta.get("tool_calls") or ()) > 1:  # It also reads only the first call of a delta.
                for call in calls[:-1]:
                    self._send_delta(index, {"tool_calls": [call]})
                delta["tool_calls"] = calls[-1:]
            if finish_reason:
                reply.finish_reason = finish_reason
                if self._completion.style.details:
                    choice["sayable"] = reply.details()
            self._out.append(event(chunk))
        elif pieces:
            delta["content"] = pieces[0]
            self._out.append(event(chunk))
            if len(pieces) > 1:
                self._send_text(index, pieces[1:])
        elif not text:
            self._out.append(event(chunk))
        elif choice.get("logprobs") or any(value for name, value in delta.items() if name != "content"):
            delta["content"] = ""
            self._out.append(event(chunk))

    def _send_text(self, index: int, pieces: list[str], role: str | None = None) -> None:
        for piece in pieces:
            self._send_delta(index, {"role": role, "content": piece} if role else {"content": piece})

    def _send_delta(self, index: int, delta: Json) -> None:
        self._out.append(event(self._chunk({"index": index, "delta": delta, "finish_reason": None})))

    def _chunk(self, choice: Json) -> Json:
        return {name: self._last_chunk[name] for name in _ENVELOPE if name in self._last_chunk} | {"choices": [choice]}

    def _end(self) -> None:
        if not self._completion.replies:
            raise broken_reply("ended its stream with no reply")
        # Some servers never give a finish reason, and LiveKit emits its last tool call only on one.
        for index, reply in self._completion.replies.items():
            if reply.finish_reason is None:
                choice = {"index": index, "delta": {}, "finish_reason": "tool_calls" if reply.called_tool else "stop"}
                self._choice(self._chunk(choice), choice)
            else:
                self._send_text(index, reply.flush())
        self._out.append(DONE)
        self.done = True
