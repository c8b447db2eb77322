"""The command that starts an engine on loopback."""

import importlib.util
import os
import re
import secrets
import shutil
import socket
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from sayable.errors import SayableError
from sayable_server.adapters.files import CONFIG
from sayable_server.settings import DEFAULT_MODEL, PREFIX, SHARED_METRICS, Settings, expanded

# Each gives way to the operator's own value. vLLM's defaults of one adapter at a time and rank 16 would make a new
# version wait for the old one, and refuse many adapters.
_VLLM_DEFAULTS = {"--max-loras": "4", "--max-cpu-loras": "16", "--max-lora-rank": "64", "--allowed-origins": "[]"}
_RESERVED = ("--host", "--port", "--uds", "--api-key", "--model")
# Without a parser, vLLM refuses every request that offers tools. The first match on the model's name wins.
_TOOL_PARSERS = {
    r"qwen3(\.\d|-coder)": "qwen3_xml",
    r"qwen|qwq|hermes": "hermes",
    r"llama-?4": "llama4_pythonic",
    r"llama-?3\.[123]": "llama3_json",
    r"m(is|inis|ix)tral": "mistral",
    r"granite-3": "granite",
    r"gpt-oss": "openai",
}


@dataclass(frozen=True)
class Launch:
    title: str
    command: list[str]
    environment: dict[str, str]
    url: str
    key: str

    def number(self, flag: str) -> int | None:
        given = re.search(rf"{flag}[ =](\d+)", " ".join(self.command).replace("_", "-"))
        return int(given[1]) if given else None


def plan(settings: Settings) -> Launch:
    model, port, key = _model(settings), _free_port(), secrets.token_urlsafe(32)
    given = {argument.partition("=")[0].replace("_", "-") for argument in settings.engine_args}
    if reserved := given.intersection(_RESERVED):
        raise SayableError(f"Sayable sets the engine's {reserved.pop()} itself, so leave it out after `--`.")
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)}
    environment.pop(SHARED_METRICS, None)
    environment["VLLM_API_KEY"] = key

    vllm = shutil.which("vllm", path=sysconfig.get_path("scripts")) or shutil.which("vllm")
    if settings.engine != "embedded" and vllm:
        title, command = "vLLM", [vllm, "serve", model, "--host", "127.0.0.1", *_vllm_flags(model, given)]
        environment = _vllm_environment() | environment | {"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1"}
    elif settings.engine == "vllm":
        raise SayableError("the `vllm` command was not found. Install vLLM, or use --engine embedded or --upstream.")
    else:
        _require_embedded()
        title, command = "the embedded engine", [sys.executable, "-P", "-m", "sayable_server.embedded", model]
    command += ["--port", str(port), *settings.engine_args]
    return Launch(f"{title} with {model}", command, environment, f"http://127.0.0.1:{port}", key)


def _model(settings: Settings) -> str:
    """An engine takes half a minute to find these mistakes, and then blames the network."""
    model = expanded(settings.model or DEFAULT_MODEL)
    if Path(model, CONFIG).exists() and not Path(model, "config.json").exists():
        raise SayableError(f"{model} is an adapter. Serve its base model, then run: sayable adapters push NAME {model}")
    if model.startswith(("/", ".", "~")) and not Path(model).exists():
        raise SayableError(f"there is no model at {model}. Give --model a folder, or an id such as {DEFAULT_MODEL}.")
    return model


def _vllm_flags(model: str, given: set[str]) -> list[str]:
    defaults = dict(_VLLM_DEFAULTS)
    if "--max-loras" in given:
        del defaults["--max-cpu-loras"]  # It may not be the smaller of the two.
    flags = ["--enable-lora", "--disable-uvicorn-access-log"]
    parser = next((name for family, name in _TOOL_PARSERS.items() if re.search(family, model, re.IGNORECASE)), None)
    if parser:
        defaults["--tool-call-parser"] = parser
    if parser or "--tool-call-parser" in given:
        flags.append("--enable-auto-tool-choice")
    pairs = [part for flag, value in defaults.items() if flag not in given for part in (flag, value)]
    return [flag for flag in flags if flag not in given] + pairs


def _vllm_environment() -> dict[str, str]:
    """Keep vLLM's own sockets on loopback, and its telemetry off."""
    gloo = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    return {"VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1", **gloo}


def _require_embedded() -> None:
    for package in ("torch", "transformers", "peft"):
        if importlib.util.find_spec(package) is None:
            raise SayableError(
                f"the embedded engine needs {package}. In your clone of Sayable, run: pip install '.[local]'. "
                "Or install vLLM, or point --upstream at a running server."
            )


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
