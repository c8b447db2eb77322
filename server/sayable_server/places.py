"""The limit on calls at once. Past it, a quick refusal serves a caller better than a queue."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.sharedctypes import RawArray
from typing import Any, Self

from sayable_server.errors import ApiError


class Full(ApiError):
    def __init__(self, limit: int) -> None:
        super().__init__(429, "too_many_requests", f"This server is at its limit of {limit} requests at once.")


@dataclass(frozen=True)
class Places:
    """One worker's view. Each writes only its own count and reads them all, so none needs a lock."""

    limit: int
    counts: Any
    worker: int

    @classmethod
    def for_workers(cls, workers: int, limit: int) -> list[Self]:
        counts = RawArray("i", workers) if workers > 1 else [0]
        return [cls(limit, counts, worker) for worker in range(workers)]

    @contextmanager
    def held(self) -> Iterator[None]:
        if sum(self.counts) >= self.limit:
            raise Full(self.limit)
        self.counts[self.worker] += 1
        try:
            yield
        finally:
            self.counts[self.worker] -= 1

    def vacate(self) -> None:
        """Free what this worker's forerunner held when it died."""
        self.counts[self.worker] = 0
