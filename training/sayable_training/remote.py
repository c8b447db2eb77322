"""A model behind an OpenAI-compatible URL."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import openai

from sayable.errors import SayableError
from sayable_training.data.example import Message, digest
from sayable_training.progress import Progress, say
from sayable_training.responders import Answer, Prompts, Sampling

CONCURRENCY = 16
_RETRIES = 5


class RemoteModel:
    """With no `model`, the first one that the server lists."""

    def __init__(self, url: str, model: str | None, key_variable: str, concurrency: int = CONCURRENCY) -> None:
        self._url, self._key_variable, self._concurrency = api_root(url), key_variable, concurrency
        # Behind Sayable, repair would hide what the model itself wrote.
        self._client = open_client(self._url, key_variable, seconds=600).with_options(
            max_retries=_RETRIES, default_headers={"X-Sayable-Repair": "off"}
        )
        self._limit_field = "max_completion_tokens" if urlsplit(url).hostname == "api.openai.com" else "max_tokens"
        self._has_answered = self._skips_refusals = False
        self._version: str | None = None
        self.name = model or self._first_model()
        self.identity = digest(self._url, self.name)

    def check(self) -> None:
        """Fail now, and not after an hour of other work, if the URL, the key or the model's name is wrong.

        After this, a refusal is one prompt's own fault, such as its length, and must not stop a whole job.
        """
        self._ask([{"role": "user", "content": "Hello."}], Sampling(temperature=0, max_tokens=16))
        self._skips_refusals = True

    def pin(self) -> None:
        """Tie the identity to what the model says now, since a served name can point at new weights any day."""
        questions = ("How do I start running?", "Give me ideas for a rainy day.", "Why is the sea salty?")
        probes = [[{"role": "user", "content": question}] for question in questions]
        answers = [self._ask(probe, Sampling(temperature=0, max_tokens=32)) for probe in probes]
        self.identity = digest(self._url, self.name, self._version, answers)

    def stream(self, prompts: Prompts, sampling: Sampling, label: str) -> Iterator[tuple[int, Answer]]:
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            with Progress(label, len(prompts)) as progress:
                waiting = {pool.submit(self._ask, prompt, sampling): index for index, prompt in enumerate(prompts)}
                for finished in as_completed(waiting):
                    yield waiting[finished], finished.result()
                    progress.advance()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _ask(self, prompt: list[Message], sampling: Sampling) -> Answer:
        # No seed is sent: a batch of seeded requests can kill vLLM's CPU build.
        request: dict[str, Any] = {"model": self.name, "messages": prompt, self._limit_field: sampling.max_tokens}
        with self._explaining_errors():
            completions = self._patient_client().chat.completions.with_raw_response
            try:
                response = completions.create(**request, temperature=sampling.temperature)
            except openai.BadRequestError as error:
                if not self._skips_refusals:
                    raise
                say(f"The server refused a prompt, which counts as an empty reply: {_cause(error)}")
                return Answer("", False)
            self._version = response.headers.get("X-Sayable-Version")
            choice = response.parse().choices[0]
            answer = Answer(choice.message.content or "", choice.finish_reason == "length")
        self._has_answered = True
        return answer

    def _patient_client(self) -> openai.OpenAI:
        """A wrong URL is reported at once, while a long job outlasts a server's bad moment."""
        return self._client if self._has_answered else self._client.with_options(max_retries=2)

    def _first_model(self) -> str:
        with self._explaining_errors():
            return self._patient_client().models.list().data[0].id

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except openai.APIConnectionError as error:
            raise SayableError(
                f"can't reach {self._url} ({error.__cause__ or error}). Check the URL and that the server is running, "
                "then run this again: finished replies are kept."
            ) from error
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            raise SayableError(f"{self._url} refused the API key. Put a valid one in {self._key_variable}.") from error
        except openai.APIStatusError as error:
            raise SayableError(f"{self._url} answered {error.status_code}: {_cause(error)}") from error
        except (openai.OpenAIError, AttributeError, IndexError, TypeError, ValueError) as error:
            # The client doesn't check what it gets, so a web page or an empty list fails only when it is used.
            raise SayableError(f"{self._url} doesn't answer as OpenAI's chat API does. Check the URL.") from error


def open_client(url: str, key_variable: str, seconds: float) -> openai.OpenAI:
    """The key comes only from the variable that `key_variable` names, so one service's key never reaches another."""
    key = os.environ.get(key_variable, "").strip() or "none"
    if not (key.isascii() and key.isprintable()):  # the HTTP library would refuse it, and quote it in its error
        raise SayableError(f"{key_variable} holds a line break or a character that no key has. Copy the key again.")
    return openai.OpenAI(base_url=url, api_key=key, timeout=openai.Timeout(seconds, connect=10))


def _cause(error: openai.APIStatusError) -> str:
    return str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.message)[:300]


def api_root(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.username or parts.query:
        raise SayableError("a server's URL must look like http://localhost:8000/v1, with no password or query in it.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path or '/v1'}"
