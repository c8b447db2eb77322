"""The adapter that comes with Sayable."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from sayable_server.access import Access
from sayable_server.adapters import bundled, changes
from sayable_server.adapters.files import CONFIG, WEIGHTS
from sayable_server.adapters.push import Push
from sayable_server.engine.client import Engine
from sayable_server.gateway import Gateway
from sayable_server.places import Places
from sayable_server.settings import Settings
from sayable_server.upkeep import Upkeep
from tests.support.fake_engine import MODEL, FakeEngine
from tests.support.loras import write_lora


@pytest.fixture
def ship(tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "FOLDER", tmp_path / "bundled")

    def ship(seed, base=MODEL):
        write_lora(bundled.FOLDER / "voice", seed=seed, layers=1, base_model_name_or_path=base)

    ship(1)
    return ship


@pytest.fixture
def start(tmp_path, own_engine):
    @asynccontextmanager
    async def start(upstream=own_engine):
        settings = Settings(data_dir=tmp_path / "data")
        engine = Engine(upstream.url, None, settings)
        gateway = Gateway(settings, Access(settings), [engine], *Places.for_workers(1, 8))
        running = asyncio.create_task(Upkeep(gateway).run())
        try:
            await asyncio.wait_for(gateway.started.wait(), 20)
            yield gateway
        finally:
            running.cancel()
            engine.close()

    return start


async def live_version(start):
    async with start() as gateway:
        route = gateway.catalog.routes.get("voice")
        return route and route.version


async def test_a_new_server_serves_it_and_a_new_release_moves_it_on(ship, start):
    assert [await live_version(start), await live_version(start)] == ["1", "1"]
    ship(2)
    assert await live_version(start) == "2"


async def test_it_never_undoes_a_push_a_rollback_or_a_removal(ship, start, tmp_path):
    own = write_lora(tmp_path / "own", seed=9, layers=1, base_model_name_or_path=MODEL)
    async with start() as gateway:
        with (own / CONFIG).open("rb") as config, (own / WEIGHTS).open("rb") as weights:
            await Push(gateway.catalog, "voice", 20, skip={"gate"}).run(config, weights)
    ship(2)
    async with start() as gateway:
        assert gateway.route("voice").version == "2"
        assert gateway.model_names() == [MODEL, "voice", "voice@1", "voice@2"]
        await changes.rollback(gateway.catalog, "voice")
    async with start() as gateway:
        assert gateway.route("voice").version == "1"
        await changes.remove(gateway.catalog, "voice", None)
    assert await live_version(start) is None


async def test_it_is_left_out_on_another_base(ship, start):
    ship(1, base="someone/else")
    assert await live_version(start) is None


async def test_an_engine_that_cannot_load_it_still_serves(ship, start, caplog):
    with FakeEngine(loads_adapters=False) as plain:
        async with start(plain) as gateway:
            gateway.require_ready()
            assert gateway.model_names() == [MODEL]
    assert "Serving without the bundled adapter voice" in caplog.text
    assert await live_version(start) == "1"
