"""WAV files. The standard library's reader refuses the float samples and unknown lengths that speech servers send."""

import struct
from typing import NamedTuple, Self

_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")  # encoding, channels, sample rate, bytes a second, bytes a frame, bits
_PCM = 1


class Wav(NamedTuple):
    """Only the sound. Tags, which may name the text or its source, are dropped."""

    layout: bytes
    samples: bytes

    @classmethod
    def mono16(cls, rate: int, samples: bytes) -> Self:
        return cls(_FORMAT.pack(_PCM, 1, rate, rate * 2, 2, 16), samples)

    @classmethod
    def parse(cls, data: bytes) -> Self:
        layout, position = b"", 12
        while data[:4] == b"RIFF" and data[8:12] == b"WAVE" and position + _CHUNK.size <= len(data):
            name, size = _CHUNK.unpack_from(data, position)
            position += _CHUNK.size
            if name == b"fmt ":
                layout = data[position : position + size]
            elif name == b"data" and len(layout) >= _FORMAT.size and all(_FORMAT.unpack_from(layout)):
                # A server that streams can't know the size, and writes zero or the largest number.
                samples = data[position : position + (size or len(data))]
                frame = _FORMAT.unpack_from(layout)[4]
                return cls(layout, samples[: len(samples) // frame * frame])
            position += size + size % 2
        raise ValueError("the answer is not a WAV file")

    @property
    def seconds(self) -> float:
        return len(self.samples) / int(_FORMAT.unpack_from(self.layout)[3])

    def as_bytes(self) -> bytes:
        return _chunk(b"RIFF", b"WAVE" + _chunk(b"fmt ", self.layout) + _chunk(b"data", self.samples))


def _chunk(name: bytes, body: bytes) -> bytes:
    return _CHUNK.pack(name, len(body)) + body + b"\0" * (len(body) % 2)
