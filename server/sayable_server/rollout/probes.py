"""The prompts that the gate asks: the bundled ones, or a team's own file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from sayable_server.chat.request import parse
from sayable_server.errors import ApiError
from sayable_server.settings import MEGABYTE
from sayable_server.wire import Json

BUNDLED = Path(__file__).with_name("probes.txt")
MAX_BYTES = 4 * MEGABYTE
MAX_PROMPTS = 500
_FIELDS = ("messages", "prompt", "question")
_SYSTEM_FIELDS = ("system", "system_prompt")
_BETWEEN_ROWS = re.compile(r"[\s,]*")

Prompt = list[Json]


def of_server(path: Path | None) -> list[Prompt]:
    path = path or BUNDLED
    try:
        with path.open("rb") as file:
            return read_probes(str(path), file.read(MAX_BYTES + 1))
    except OSError as error:
        raise _wrong(str(path), str(error.strerror)) from None


def read_probes(filename: str, data: bytes) -> list[Prompt]:
    """Plain text with a prompt on each line, or JSON rows. Raises ApiError with the place of what is wrong."""
    suffix = Path(filename).suffix.lower()
    if suffix not in (".txt", ".json", ".jsonl", ".ndjson"):
        raise _wrong(filename, "probe prompts go in a .txt file, one on each line, or in a .jsonl or .json file")
    if len(data) > MAX_BYTES:
        raise _wrong(filename, f"the file is larger than {MAX_BYTES // MEGABYTE} MB")
    try:
        text = data.decode(json.detect_encoding(data)).replace("\ufeff", "")  # Files that were joined have several.
        is_plain = suffix == ".txt" and not text.lstrip().startswith("{")
        rows = [line for line in text.splitlines() if line.strip()] if is_plain else list(_json_rows(text))
    except UnicodeDecodeError:
        raise _wrong(filename, "it is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise _wrong(filename, f"it is not valid JSON ({error})") from None
    if not 0 < len(rows) <= MAX_PROMPTS:
        raise _wrong(filename, f"it holds {len(rows)} prompts, and the gate takes 1 to {MAX_PROMPTS}")
    return [_prompt(row, f"{filename}, row {number}") for number, row in enumerate(rows, 1)]


def _json_rows(text: str) -> Iterator[object]:
    decoder, position = json.JSONDecoder(), 0
    while (gap := _BETWEEN_ROWS.match(text, position)) and gap.end() < len(text):
        value, position = decoder.raw_decode(text, gap.end())
        is_row = not isinstance(value, list) or any(isinstance(item, dict) and "role" in item for item in value)
        yield from [value] if is_row else value


def _prompt(row: object, place: str) -> Prompt:
    system = None
    if isinstance(row, dict):
        fields = {name.strip().lower(): value for name, value in row.items()}
        row, system = (next(filter(None, map(fields.get, names)), None) for names in (_FIELDS, _SYSTEM_FIELDS))
    if isinstance(row, str) and row.strip():
        row = [{"role": "user", "content": row.strip()}]
    if not (row and isinstance(row, list)):
        raise _wrong(place, "a row needs a `prompt` or `messages`")
    messages = [{"role": "system", "content": system}, *row] if system else row
    try:
        prompt: Prompt = parse(json.dumps({"model": "", "messages": messages}).encode())[1]["messages"]
    except ApiError as error:
        raise _wrong(place, error.message.rstrip(".")) from None
    # A transcript ends with the answer that the model is to give again.
    return prompt[:-1] if len(prompt) > 1 and prompt[-1]["role"] == "assistant" else prompt


def _wrong(place: str, problem: str) -> ApiError:
    return ApiError(400, "invalid_probes", f"{place[:300]}: {problem}.")
