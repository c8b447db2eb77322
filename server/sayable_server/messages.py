"""Chat messages, once their request has been checked."""

from sayable_server.wire import Json


def text_of(message: Json) -> str:
    """Without its images, audio and tool calls."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")
