"""One canary: which conversations it gets, and its evidence, pooled with other gateways' through the store.

Each gateway appends to a file of its own and reads the others', which needs no lock on any file system. A line is
a conversation's number, 1 for the canary or 0 for the live version, and its faults.
"""

import asyncio
import re
import secrets
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from sayable_server.access import private
from sayable_server.adapters.index import Canary
from sayable_server.chat.conversation import Conversation
from sayable_server.chat.exchange import Exchange
from sayable_server.rollout.evidence import Evidence, Verdict
from sayable_server.rollout.faults import NO_FAULT, Fault, faults_of
from sayable_server.route import Route

_LINE = re.compile(rb"([0-9a-f]{8}) ([01]) ([0-3][0-9a-f])\n")
_LOW_BITS = 2**32


class Trial:
    def __init__(self, canary: Canary, route: Route, folder: Path) -> None:
        self.canary = canary
        self.route = route
        self.evidence = Evidence()
        self.verdict: tuple[Verdict, str] | None = None
        self.is_overdue = False  # The verdict could not be saved.
        self._file = folder / secrets.token_hex(8)
        self._unsaved = b""
        self._read_to: dict[Path, int] = defaultdict(int)

    def takes(self, conversation: Conversation) -> bool:
        """A larger share keeps the conversations of a smaller one. A bad canary gets none, even on a full disk."""
        if self.verdict and self.verdict[0] == "rolled_back":
            return False
        return conversation.draw(self.route.digest) < self.canary.share * 2**64

    def observe(self, exchange: Exchange) -> None:
        if exchange.conversation is None or exchange.route.pinned or (faults := _faults(exchange)) is None:
            return
        number = exchange.conversation.draw(self.route.digest) % _LOW_BITS
        on_canary = exchange.route == self.route
        if self._add(number, on_canary, faults):
            self._unsaved += b"%08x %d %02x\n" % (number, on_canary, faults.value)
            if on_canary and faults:
                self._judge()  # At once, so that no more callers hear it than must.

    async def pool(self) -> None:
        """Share what this gateway has seen, learn what the others have, and judge."""
        unsaved = self._unsaved
        with suppress(OSError):  # The evidence here still counts, and is saved later.
            if unsaved:
                await asyncio.to_thread(self._save, unsaved)
                self._unsaved = self._unsaved[len(unsaved) :]
        for number, on_canary, faults in await asyncio.to_thread(self._read_others):
            self._add(int(number, 16), on_canary == b"1", Fault(int(faults, 16)))
        self._judge()

    def _add(self, number: int, on_canary: bool, faults: Fault) -> bool:
        return (self.evidence.canary if on_canary else self.evidence.live).add(number, faults)

    def _judge(self) -> None:
        self.verdict = self.verdict or self.evidence.judge()

    def _save(self, lines: bytes) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with open(self._file, "ab", opener=private) as file:
            file.write(lines)

    def _read_others(self) -> list[tuple[bytes, bytes, bytes]]:
        lines = []
        for path in set(self._file.parent.glob("*")) - {self._file}:
            with suppress(OSError), path.open("rb") as file:
                file.seek(self._read_to[path])
                data = file.read()
                self._read_to[path] += data.rfind(b"\n") + 1
                lines += _LINE.findall(data)
        return lines


def _faults(exchange: Exchange) -> Fault | None:
    """None if the request says nothing about its version."""
    if exchange.outcome == "failed":
        return None if exchange.error and exchange.error.code == "engine_unavailable" else Fault.ERROR
    faults = NO_FAULT
    for reply in exchange.speech:
        faults |= faults_of(reply.raw, reply.scores()[0], reply.finish_reason)
    # Callers interrupt long lists most of all, so leaving out what they cut short would flatter a bad version.
    return faults if faults or exchange.outcome == "completed" else None
