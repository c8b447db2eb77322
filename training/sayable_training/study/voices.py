"""Text to speech: local Piper, or a server with OpenAI's speech API."""

import hashlib
import re
import textwrap
from pathlib import Path
from typing import Protocol

import sayable
from sayable.errors import SayableError
from sayable_training.data.example import digest
from sayable_training.progress import say
from sayable_training.study.wav import Wav

PIPER_VOICE = "en_US-ljspeech-medium"
REMOTE_VOICE = "alloy"
REMOTE_MODEL = "tts-1"
KEY_VARIABLE = "SAYABLE_SPEECH_KEY"

_PIPER_REPOSITORY = "rhasspy/piper-voices"
_PIPER_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<speaker>\w+)-(?P<quality>\w+)")
_LONGEST_SENTENCE = 600  # characters; Piper's memory grows with the square of a sentence's length
_PAUSE = 0.2  # seconds between sentences


class SpeechError(SayableError):
    """A text couldn't be spoken."""


class Voice(Protocol):
    name: str
    identity: str  # changes whenever the sound would

    def say(self, text: str) -> Wav: ...


class Piper:
    """`name` is one of Piper's published voices, or an .onnx file with its .onnx.json beside it."""

    def __init__(self, name: str) -> None:
        try:
            from piper import PiperVoice
        except ModuleNotFoundError:
            raise SayableError(
                "listening needs a voice. In your clone of Sayable, run: pip install '.[piper]'. "
                "Or give --speech-url, or --mode read."
            ) from None
        files = [Path(name + end) for end in ("", ".json")] if name.endswith(".onnx") else _download(name)
        self.name = f"piper {files[0].stem}"
        self.identity = digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])
        try:
            self._voice = PiperVoice.load(files[0], files[1])
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise SayableError(f"{name} is not a Piper voice ({error}). Check --voice.") from error

    def say(self, text: str) -> Wav:
        splitter = sayable.SentenceSplitter()
        text = re.sub(r"\[(?=\[)", "[ ", text)  # Piper would take [[this]] for phonemes
        sentences = [*splitter.feed(text), *splitter.flush()]
        pieces = [piece for sentence in sentences for piece in textwrap.wrap(sentence, _LONGEST_SENTENCE)]
        try:
            sounds = [chunk.audio_int16_bytes for piece in pieces for chunk in self._voice.synthesize(piece)]
        except Exception as error:
            raise SpeechError(f"Piper failed ({error})") from error
        rate = self._voice.config.sample_rate
        return Wav.mono16(rate, bytes(2 * int(rate * _PAUSE)).join(sounds))


def _download(name: str) -> list[Path]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    parts = _PIPER_NAME.fullmatch(name)
    if parts is None:
        raise SayableError(f"a Piper voice is an .onnx file, or has a name such as {PIPER_VOICE}. Check --voice.")
    model = "{language}/{locale}/{speaker}/{quality}/".format_map(parts.groupdict()) + f"{name}.onnx"
    paths = []
    for file in (model, f"{model}.json"):
        path = try_to_load_from_cache(_PIPER_REPOSITORY, file)
        if not isinstance(path, str):
            say(f"Downloading {Path(file).name} from {_PIPER_REPOSITORY}.")
            try:
                path = hf_hub_download(_PIPER_REPOSITORY, file)
            except Exception as error:  # the hub's client and its HTTP library raise their own kinds
                cause = str(error).strip().partition("\n")[0]
                raise SayableError(f"can't download {name} ({cause}). Check --voice, or give an .onnx file.") from error
        paths.append(Path(path))
    return paths


class RemoteVoice:
    def __init__(self, url: str, model: str, voice: str) -> None:
        from sayable_training.remote import api_root, open_client  # OpenAI's client is slow to import

        self._url, self._model, self._voice = api_root(url.rstrip("/").removesuffix("/audio/speech")), model, voice
        self._client = open_client(self._url, KEY_VARIABLE, seconds=120)
        self.name = f"{model} {voice}"
        self.identity = digest(self._url, model, voice)

    def say(self, text: str) -> Wav:
        import openai

        try:
            speech = self._client.audio.speech
            return Wav.parse(
                speech.create(model=self._model, voice=self._voice, input=text, response_format="wav").content
            )
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            raise SpeechError(f"{self._url} refused the API key in {KEY_VARIABLE}") from error
        except openai.APIStatusError as error:
            raise SpeechError(f"{self._url} answered {error.status_code}: {str(error.body)[:300]!r}") from error
        except (openai.OpenAIError, ValueError) as error:
            raise SpeechError(f"no audio from {self._url} ({error.__cause__ or error})") from error
