"""A chat request: the fields that reach the engine, and their limits.

A field that isn't named here is accepted and goes no further. That is how the caller's details that voice platforms
attach (`user`, `metadata`, `call`, `customer` and so on) stay out of the engine and its logs.
"""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from sayable_server.errors import ApiError
from sayable_server.wire import Json, decode

MAX_NESTING = 64
MAX_TOKEN_IDS = 1024  # More than this in one request can kill vLLM.


def _shallow(value: Json) -> Json:
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        groups = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in groups for child in group if isinstance(child, dict | list)]
        if not level:
            return value
    raise ValueError(f"nested more than {MAX_NESTING} deep")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_parts(content: Any) -> Any:
    return [] if isinstance(content, str) else content


def _few(value: Any) -> Any:
    if isinstance(value, dict) and len(value) > MAX_TOKEN_IDS:
        raise ValueError(f"at most {MAX_TOKEN_IDS} entries are allowed")
    return value


T = TypeVar("T")
# Otherwise a list of a million wrong items would hold up every stream while a million errors are written.
Items = Annotated[list[T], Field(fail_fast=True)]
Object = Annotated[Json, AfterValidator(_shallow)]
Penalty = Annotated[float, Field(ge=-2, le=2)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
TokenIds = Annotated[list[Count], Field(max_length=MAX_TOKEN_IDS)]
Phrase = Annotated[str, Field(min_length=1, max_length=256)]
Stops = Annotated[list[Phrase], Field(max_length=16)]
LogitBias = Annotated[
    dict[Annotated[str, Field(pattern=r"^[0-9]{1,9}$")], Annotated[float, Field(ge=-100, le=100)]],
    Field(json_schema_extra={"maxProperties": MAX_TOKEN_IDS, "additionalProperties": False}),
]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class Part(_Strict):
    type: str
    text: str | None = None

    @model_validator(mode="after")
    def _has_its_text(self) -> Self:
        if self.type == "text" and self.text is None:
            raise ValueError("a text part needs `text`")
        return self


class Message(_Strict):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[Items[Part], BeforeValidator(_as_parts, json_schema_input_type=str | list[Part])] | None = None
    name: str | None = None
    tool_calls: Items[Object] | None = None
    tool_call_id: str | None = None
    function_call: Object | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if self.content is None and self.role != "assistant":
            raise ValueError(f"a {self.role} message needs `content`")
        return self


class StreamOptions(_Strict):
    include_usage: bool | None = None


class ResponseFormat(_Strict):
    type: str
    json_schema: Object | None = None


class ChatRequest(_Strict):
    model: Annotated[str, Field(max_length=1024)]
    messages: Annotated[Items[Message], Field(min_length=1, max_length=4096)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    n: Annotated[int, Field(ge=1, le=16)] | None = None
    max_tokens: Annotated[Count, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[Count, Field(ge=1)] | None = None
    stop: Annotated[Stops, BeforeValidator(_listed, json_schema_input_type=Phrase | Stops)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    logit_bias: Annotated[LogitBias, BeforeValidator(_few)] | None = None
    logprobs: bool | None = None
    top_logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None
    service_tier: str | None = None

    tools: Annotated[list[Object], Field(max_length=512)] | None = None
    tool_choice: Literal["none", "auto", "required"] | Object | None = None
    parallel_tool_calls: bool | None = None
    functions: Annotated[list[Object], Field(max_length=512)] | None = None
    function_call: Literal["none", "auto"] | Object | None = None
    response_format: ResponseFormat | None = None

    # vLLM's additions to OpenAI's fields.
    top_k: Annotated[int, Field(ge=-1, lt=2**31)] | None = None
    min_p: Annotated[float, Field(ge=0, le=1)] | None = None
    repetition_penalty: Annotated[float, Field(ge=0.01, le=100)] | None = None
    min_tokens: Count | None = None
    ignore_eos: bool | None = None
    stop_token_ids: TokenIds | None = None
    allowed_token_ids: TokenIds | None = None
    bad_words: Annotated[list[Phrase], Field(max_length=128)] | None = None
    include_stop_str_in_output: bool | None = None
    skip_special_tokens: bool | None = None
    add_generation_prompt: bool | None = None
    continue_final_message: bool | None = None
    chat_template_kwargs: Object | None = None
    structured_outputs: Object | None = None
    thinking_token_budget: Count | None = None
    include_reasoning: bool | None = None
    cache_salt: Phrase | None = None

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    @property
    def wants_data(self) -> bool:
        """The reply is for a program to parse, so it is neither repaired nor scored as speech."""
        return bool(self.structured_outputs or (self.response_format and self.response_format.type != "text"))


_REQUEST_FIELDS = frozenset(ChatRequest.model_fields) - {"stream_options"}
_MESSAGE_FIELDS = frozenset(Message.model_fields)


def parse(body: bytes) -> tuple[ChatRequest, Json]:
    """The checked request, and the fields to send on, with their values as the caller wrote them."""
    try:
        fields = decode(body)
    except ValueError as error:
        raise ApiError(400, "invalid_json", f"The request's body is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise ApiError(400, "invalid_json", "The request's body must be a JSON object.")
    try:
        request = ChatRequest.model_validate(fields)
    except ValidationError as error:
        raise _refusal(error) from None

    forwarded = {name: value for name, value in fields.items() if name in _REQUEST_FIELDS and value is not None}
    forwarded["messages"] = [_forwarded_message(message) for message in fields["messages"]]
    if request.stream:
        forwarded["stream_options"] = {"include_usage": True}  # The token metrics need it even if the caller doesn't.
    if not request.tools:
        # Agents with no tools still send these, and vLLM refuses them.
        forwarded.pop("tools", None)
        if request.tool_choice in ("auto", "none"):
            del forwarded["tool_choice"]
    return request, forwarded


def _forwarded_message(message: Json) -> Json:
    if not _MESSAGE_FIELDS.issuperset(message):
        message = {name: value for name, value in message.items() if name in _MESSAGE_FIELDS}
    # Most chat templates know only the older name, and would print the newer one as an unknown speaker.
    return {**message, "role": "system"} if message["role"] == "developer" else message


def _refusal(error: ValidationError) -> ApiError:
    problem = error.errors(include_url=False, include_input=False)[0]
    # Pydantic puts the names of a union's branches, such as `literal[...]`, among those of the fields.
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"] if "[" not in str(step)]
    param = "".join(steps).removeprefix(".")[:200]
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "list_type" and param.endswith(("content", "stop")):
        reason = "Input should be a string or a list"
    elif problem["type"] == "model_type":
        reason = "Input should be an object"
    code = "missing_required_parameter" if problem["type"] == "missing" else "invalid_value"
    return ApiError(400, code, f"Invalid `{param}`: {reason}.", param)
