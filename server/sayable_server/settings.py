"""Settings. Each is a `SAYABLE_*` variable and, unless it is a key, a flag of `sayable serve`."""

import ipaddress
import os
import re
import shlex
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from sayable.errors import SayableError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
MEGABYTE = 1024 * 1024
SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"  # prometheus-client's variable for the folder where workers pool theirs
PREFIX = "SAYABLE_"
_QUOTED = re.compile(r"""(["'])((?:(?!\1).)*)\1""")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def root_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
        raise ValueError("give a server's root URL, such as http://127.0.0.1:8000")
    if parts.username is not None:
        raise ValueError("a URL ends up in logs, so give the key in its own variable")
    return parts.geturl().rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")


def fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _header_safe(key: SecretStr) -> SecretStr:
    if not fits_a_header(key.get_secret_value()):
        raise ValueError("a key must be one line of printable ASCII")
    return key


def _full_path(path: Path) -> Path:
    return Path(expanded(str(path))).absolute()


def expanded(path: str) -> str:
    """As a shell would make it. An env file or a service manager leaves `~` and `$HOME` as they are."""
    return os.path.expandvars(os.path.expanduser(path))  # noqa: PTH111 (Path would also drop a leading ./)


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "sayable")


Url = Annotated[str, AfterValidator(root_url)]
Key = Annotated[SecretStr, AfterValidator(_header_safe)]
FullPath = Annotated[Path, AfterValidator(_full_path)]
Seconds = Annotated[float, Field(ge=0.1, allow_inf_nan=False)]
AnyCase = BeforeValidator(str.lower)
Commas = BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value)
ShellWords = BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)


class _Shared(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_default=True)

    port: int = Field(8080, ge=0, le=65535, description="the port to listen on")
    data_dir: FullPath = Field(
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
    engine: Annotated[Literal["auto", "vllm", "embedded"], AnyCase] = Field(
        "auto", description="the engine to start; auto takes vLLM where it is installed"
    )
    upstream: Annotated[list[Url], Commas] = Field(
        [], description="a running vLLM or other OpenAI-compatible server to use; repeat it for replicas"
    )
    upstream_data_dir: Path | None = Field(
        None, description="the data folder's path as the upstreams see it, if that is another"
    )
    host: str = Field("127.0.0.1", description="the address to listen on")
    allow_no_key: bool = Field(
        False, description="serve anyone without an API key, because something in front of this server checks callers"
    )
    seeds: Annotated[Literal["auto", "forward", "drop"], AnyCase] = Field(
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
    probes: FullPath | None = Field(None, description="a file of prompts for the gate, in place of the bundled ones")
    parse_share: float | None = Field(
        None,
        ge=0,
        le=1,
        description="the share of replies to parse for metrics of grammar, where spaCy is installed "
        "(default: one reply every 10 s)",
    )
    capture: bool = Field(False, description="store replies that needed repair, with what callers said, masked")
    capture_mb: int = Field(256, gt=0, description="the most that captures may take, in megabytes")
    capture_days: float = Field(14, gt=0, allow_inf_nan=False, description="how long captures are kept")
    log_format: Annotated[Literal["text", "json"], AnyCase] = Field(
        "text", description="how the log is written; json is one object a line"
    )
    log_level: Annotated[Literal["info", "warning", "error"], AnyCase] = Field(
        "info", description="info has a line for each chat request"
    )
    engine_args: Annotated[list[str], ShellWords] = []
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
        if self.engine_args and not self.engine_args[0].startswith("-"):
            raise SayableError(
                f"{self.engine_args[0]} is not a flag. Give a model as --model ID, and a server as --upstream URL."
            )
        if self.upstream and (self.engine != "auto" or self.engine_args):
            raise SayableError("--upstream uses a running engine, so leave out --engine and the engine's arguments.")


S = TypeVar("S", bound=_Shared)


def load(kind: type[S], flags: dict[str, Any]) -> S:
    """Settings from the flags that were given, then from the environment."""
    given = {name: value for name, value in flags.items() if name in kind.model_fields and value not in (None, [])}
    variables = _variables()
    values = {name: value for name, value in variables.items() if name in kind.model_fields} | given
    for name in variables.keys() - {*Settings.model_fields, *ClientSettings.model_fields}:
        # Other commands have variables too, so only a near miss counts. A misspelt key would leave the server open.
        if meant := get_close_matches(name, kind.model_fields.keys() - values.keys(), cutoff=0.8):
            raise SayableError(f"there is no setting {_variable(name)}. Did you mean {_variable(meant[0])}?")
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        source = f"--{name.replace('_', '-')}" if name in given else _variable(name)
        raise SayableError(f"{source} is wrong: {problem['msg'].removeprefix('Value error, ')}.") from None


def _variables() -> dict[str, str]:
    """Those that aren't blank, by their setting's name."""
    ours = ((name[len(PREFIX) :].lower(), text) for name, text in os.environ.items() if name.upper().startswith(PREFIX))
    return {name: value for name, text in ours if (value := bare(text))}


def _variable(name: str) -> str:
    return PREFIX + name.upper()


def bare(text: str) -> str:
    """Without the quotes that `docker run --env-file` keeps, and the blanks and line ends of a file that held it."""
    text = text.strip("\ufeff \t\r\n")
    return quoted[2].strip() if (quoted := _QUOTED.fullmatch(text)) else text
