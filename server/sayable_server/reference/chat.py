"""The description of chat completions, which FastAPI doesn't know of, since that route goes around it."""

from sayable_server.wire import Json

ABOUT = (
    "OpenAI's chat completions, streamed or plain. The text is repaired for speech, and scored before and after. "
    "Tool calls and forced JSON pass unchanged. To interrupt a reply, close the connection. "
    "A field that isn't listed, such as `user` or `metadata`, is accepted, and is neither sent on nor logged."
)
FIELDS = {
    "model": "The base model, an adapter's name such as `voice`, or one version such as `voice@3`.",
    "messages": "`developer` is sent as `system`. If the model's chat template refuses their order, they are reshaped.",
    "stream": "Send the reply as server-sent events.",
    "seed": "Dropped for vLLM's CPU build, which it can crash.",
    "tools": "Needs vLLM with a tool parser. An empty list is left out.",
    "response_format": "Any type but `text` turns repair and scoring off.",
    "structured_outputs": "Turns repair and scoring off.",
}
EXAMPLE = {"model": "voice", "messages": [{"role": "user", "content": "How do I reset my router?"}]}
RESPONSE_HEADERS = {
    "X-Sayable-Version": {"description": "The version that answered, or `base`.", "schema": {"type": "string"}}
}


def _header(name: str, about: str, *values: str) -> Json:
    schema = {"type": "string"} | ({"enum": values, "default": values[0]} if values else {})
    return {"name": name, "in": "header", "description": about, "schema": schema}


HEADERS = [
    _header("X-Sayable-Repair", "With `off`, the model's own text, still scored.", "on", "off"),
    _header("X-Sayable-Chunk", "With `sentence`, one whole sentence a delta.", "token", "sentence"),
    _header("X-Sayable-Details", "With `on`, each choice also carries its raw text and scores.", "off", "on"),
    _header("X-Sayable-Conversation", "Any id that keeps a conversation on one version and one replica."),
]
