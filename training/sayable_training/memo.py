"""Results that are slow to make, saved as they arrive, so that no job makes one twice."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sayable.errors import SayableError

FORMAT = 1


def cache_file() -> Path:
    """The memo that all of a user's evaluations share."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SAYABLE_CACHE_DIR") or home / "sayable") / "replies.sqlite"


class Memo:
    """JSON values by key, in a private SQLite file. A kill loses nothing that had arrived, and jobs can share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)

    def each(self, keys: Sequence[str], make: Callable[[list[int]], Iterable[tuple[int, Any]]]) -> list[Any]:
        """The value for each key.

        `make` is called once, if any are missing, with their indexes in `keys`. It yields each one's place in that
        list with its value, in any order.
        """
        with self._open() as database:
            query = f"SELECT value FROM values_{FORMAT} WHERE key = ?"
            saved = {key: row[0] for key in keys if (row := database.execute(query, (key,)).fetchone())}
            missing = list({key: index for index, key in enumerate(keys) if key not in saved}.values())
            for place, value in make(missing) if missing else ():
                key = keys[missing[place]]
                saved[key] = json.dumps(value)
                database.execute(f"INSERT OR REPLACE INTO values_{FORMAT} VALUES (?, ?)", (key, saved[key]))
        return [json.loads(saved[key]) for key in keys]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
                database.execute("PRAGMA synchronous = OFF")  # safe against a kill; all of it can be made again
                database.execute(f"CREATE TABLE IF NOT EXISTS values_{FORMAT} (key TEXT PRIMARY KEY, value TEXT)")
                yield database
        except sqlite3.Error as error:
            raise SayableError(
                f"can't use the saved work in {self.path} ({error}). Delete it to start over."
            ) from error
