"""Turns a request into tokens, or says why this engine can't serve it."""

from typing import Any

import jinja2

from sayable_server.chat.request import ChatRequest
from sayable_server.errors import ApiError
from sayable_server.messages import text_of
from sayable_server.wire import Json

_UNSUPPORTED = ("functions", "structured_outputs", "bad_words", "allowed_token_ids", "thinking_token_budget")
_MAX_CHARACTERS_A_TOKEN = 32


def _unsupported(param: str, what: str) -> ApiError:
    message = f"The embedded engine can't do {what}. Serve with vLLM (--engine vllm or --upstream) for that."
    return ApiError(400, "unsupported_parameter", message, param)


def check_supported(request: ChatRequest, vocabulary: int) -> None:
    if request.tool_choice != "none" and (request.tools or request.tool_choice):
        raise _unsupported("tools", "tool calls")
    for name in _UNSUPPORTED:
        if getattr(request, name):
            raise _unsupported(name, f"`{name}`")
    if request.wants_data:
        raise _unsupported("response_format", "a forced `response_format`")
    if any(part.type != "text" for message in request.messages for part in message.content or ()):
        raise _unsupported("messages", "content other than text")
    for name in ("logit_bias", "stop_token_ids"):
        if any(int(token) >= vocabulary for token in getattr(request, name) or ()):
            raise ApiError(400, "invalid_value", f"`{name}` names a token past this model's {vocabulary}.", name)


def encode(request: ChatRequest, messages: list[Json], tokenizer: Any, context: int) -> tuple[list[int], int]:
    """The prompt's tokens, and how many more the reply may take."""
    continues = bool(request.continue_final_message)
    try:
        text = tokenizer.apply_chat_template(
            [{**message, "content": text_of(message)} for message in messages],
            tokenize=False,
            add_generation_prompt=not continues and request.add_generation_prompt is not False,
            continue_final_message=continues,
            **_template_variables(request),
        )
    except (jinja2.TemplateError, ValueError, TypeError) as error:
        message = f"The model's chat template refused these messages: {error}"
        raise ApiError(400, "invalid_value", message, "messages") from None
    if len(text) > context * _MAX_CHARACTERS_A_TOKEN:
        raise _too_long(context, "far more")
    prompt: list[int] = tokenizer.encode(text, add_special_tokens=False, verbose=False)
    if len(prompt) >= context:
        raise _too_long(context, str(len(prompt)))
    room = context - len(prompt)
    return prompt, min(request.max_completion_tokens or request.max_tokens or room, room)


def _template_variables(request: ChatRequest) -> Json:
    # A template is code, and only the operator chooses it.
    return {name: value for name, value in (request.chat_template_kwargs or {}).items() if name != "chat_template"}


def _too_long(context: int, length: str) -> ApiError:
    message = f"This model's context length is {context} tokens, and the messages take {length}. Shorten them."
    return ApiError(400, "context_length_exceeded", message, "messages")
