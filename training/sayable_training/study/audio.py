"""Speech that is made once and kept on disk, so every rater hears the same clip and nobody pays for it twice."""

import asyncio
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from sayable_training.data.example import digest
from sayable_training.memo import cache_file
from sayable_training.study.voices import SpeechError, Voice
from sayable_training.study.wav import Wav

_AT_ONCE = 4


class Audio:
    def __init__(self, voice: Voice) -> None:
        self.voice = voice
        self._folder = cache_file().with_name("audio")
        self._making: dict[str, asyncio.Future[Wav]] = {}
        # Its own threads, so that saving a judgment never waits behind speech.
        self._threads = ThreadPoolExecutor(_AT_ONCE)

    async def clip(self, text: str) -> Wav:
        path = self._folder / f"{digest(self.voice.identity, text)}.wav"
        with suppress(FileNotFoundError, ValueError):
            return Wav.parse(await asyncio.to_thread(path.read_bytes))
        if text not in self._making:
            self._making[text] = asyncio.wrap_future(self._threads.submit(self._make, text, path))
            self._making[text].add_done_callback(lambda _: self._making.pop(text))
        return await asyncio.shield(self._making[text])

    async def probe(self) -> None:
        """Raises if the voice can say nothing at all, which tells an outage from a text that it can't speak."""
        await asyncio.wrap_future(self._threads.submit(self._say, "Hello."))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _make(self, text: str, path: Path) -> Wav:
        with suppress(FileNotFoundError, ValueError):
            return Wav.parse(path.read_bytes())  # it was finished just after `clip` looked
        wav = self._say(text)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, suffix=".tmp", delete=False) as draft:
            draft.write(wav.as_bytes())
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
        return wav

    def _say(self, text: str) -> Wav:
        wav = self.voice.say(text)
        if not wav.samples:
            raise SpeechError("the voice made no sound")
        return wav
