"""Settings. Each is a `SAYABLE_*` variable and, unless it is a key, a flag of `sayable serve`."""

import ipaddress
import os
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from sayable.errors import SayableError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
MEGABYTE = 1024 * 1024
SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"  # prometheus-client's variable for the folder where workers pool theirs


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _root_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
        raise ValueError("give a server's root URL, such as http://127.0.0.1:8000")
    if parts.username is not None:
        raise ValueError("a URL ends up in logs, so give the key in its own variable")
    return parts.geturl().rstrip("/").removesuffix("/v1")


def _header_safe(key: SecretStr) -> SecretStr:
    # A key that is read from a mounted file often ends in a newline.
    text = key.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("a key must be printable ASCII")
    return SecretStr(text)


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "sayable")


Url = Annotated[str, AfterValidator(_root_url)]
Key = Annotated[SecretStr, AfterValidator(_header_safe)]
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Seconds = Annotated[float, Field(ge=0.1, allow_inf_nan=False)]
Commas = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
ShellWords = BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)


class _Shared(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SAYABLE_", env_ignore_empty=True)

    port: int = Field(8080, ge=0, le=65535, description="the port to listen on")
    data_dir: Folder = Field(
        default_factory=_default_data_dir,
        description="where adapters and the admin key are kept (default: ~/.local/share/sayable)",
    )
    admin_key: Key | None = None


class ClientSettings(_Shared):
    """What `sayable adapters` needs to reach a server."""

    url: Url | None = None


class Settings(_Shared):
    """What `sayable serve` needs. A field with a description is also a flag."""

    model: str | None = Field(
        None, description=f"a model id or folder (default: {DEFAULT_MODEL}, or the models that the upstream lists)"
    )
    engine: Literal["auto", "vllm", "embedded"] = Field(
        "auto", description="the engine to start; auto takes vLLM where it is installed"
    )
    upstream: Annotated[list[Url], NoDecode, Commas] = Field(
        [], description="a running vLLM or other OpenAI-compatible server to use; repeat it for replicas"
    )
    upstream_data_dir: Path | None = Field(
        None, description="the data folder's path as the upstreams see it, if that is another"
    )
    host: str = Field("127.0.0.1", description="the address to listen on")
    allow_no_key: bool = Field(
        False, description="serve anyone without an API key, because something in front of this server checks callers"
    )
    seeds: Literal["auto", "forward", "drop"] = Field(
        "auto", description="what to do with a request's seed; auto drops it for vLLM's CPU build, which it can crash"
    )
    max_body_mb: int = Field(4, gt=0, description="the largest chat request, in megabytes")
    max_adapter_mb: int = Field(2048, gt=0, description="the largest adapter, in megabytes")
    max_concurrency: int = Field(1024, gt=0, description="chat requests at once; any more get a 429")
    first_token_seconds: Seconds = Field(60, description="how long a stream may wait for its first token")
    idle_seconds: Seconds = Field(30, description="how long a stream may wait for each later token")
    plain_seconds: Seconds = Field(600, description="how long a request that isn't streamed may take")
    workers: int = Field(1, gt=0, le=64, description="gateway processes, which share the port, metrics and rollouts")
    keep_versions: int = Field(20, ge=2, description="versions of a name to store; a push removes older ones")
    probes: Folder | None = Field(None, description="a file of prompts for the gate, in place of the bundled ones")
    parse_share: float = Field(
        0.1, ge=0, le=1, description="the share of replies to parse for metrics of grammar, where spaCy is installed"
    )
    capture: bool = Field(False, description="store replies that needed repair, with what callers said, masked")
    capture_mb: int = Field(256, gt=0, description="the most that captures may take, in megabytes")
    capture_days: float = Field(14, gt=0, allow_inf_nan=False, description="how long captures are kept")
    log_format: Literal["text", "json"] = Field("text", description="how the log is written; json is one object a line")
    log_level: Literal["info", "warning", "error"] = Field("info", description="info has a line for each chat request")
    engine_args: Annotated[list[str], NoDecode, ShellWords] = []
    api_key: Key | None = None
    upstream_key: Key | None = None

    def check(self) -> None:
        """Refuse settings that are wrong only together."""
        if not (is_loopback(self.host) or self.api_key or self.allow_no_key):
            raise SayableError(
                f"on {self.host}, anyone who can reach this machine could use the model. Set SAYABLE_API_KEY, "
                "or pass --allow-no-key if something in front of this server checks callers."
            )
        if len(set(self.upstream)) < len(self.upstream):
            raise SayableError("an --upstream is named twice. Give each replica once.")
        if self.upstream_data_dir and not (self.upstream and self.upstream_data_dir.is_absolute()):
            raise SayableError("--upstream-data-dir takes an absolute path, and only goes with --upstream.")
        if self.upstream and (self.engine != "auto" or self.engine_args):
            raise SayableError("--upstream uses a running engine, so leave out --engine and the engine's arguments.")


S = TypeVar("S", bound=_Shared)


def load(kind: type[S], flags: dict[str, Any]) -> S:
    """Settings from the flags that were given, then from the environment."""
    given = {name: value for name, value in flags.items() if name in kind.model_fields and value not in (None, [])}
    try:
        return kind(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        source = f"--{name.replace('_', '-')}" if name in given else f"SAYABLE_{name.upper()}"
        raise SayableError(f"{source} is wrong: {problem['msg'].removeprefix('Value error, ')}.") from None
