import gc
import os
import signal
from unittest import mock

import pytest


@pytest.fixture(autouse=True, scope="module")
def _quick_collections():
    """Each stage ends with a collection, which would walk all that torch imported for longer than a tiny run takes."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def _own_process():
    """`sayable train` hides all GPUs but one, and torch's launcher takes Ctrl-C over. Later tests need both back."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    with mock.patch.dict(os.environ):
        yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    from tests.support.tiny_model import make_tiny_model

    return make_tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def interrupt(monkeypatch):
    """Makes a stage stop, once, as if by Ctrl-C during its fourth step."""
    from sayable_training.pipeline.monitor import Monitor

    waiting, stepped = set(), Monitor.stepped

    def stop(monitor, history):
        if monitor._job.name in waiting and len(history) == 4:
            waiting.remove(monitor._job.name)
            raise KeyboardInterrupt
        stepped(monitor, history)

    monkeypatch.setattr(Monitor, "stepped", stop)
    return waiting.add
