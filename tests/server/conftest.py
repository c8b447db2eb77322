import pytest

from tests.support.fake_engine import MODEL, FakeEngine
from tests.support.loras import write_lora
from tests.support.servers import eventually, metric, serve


@pytest.fixture(scope="session")
def shared_gateway(tmp_path_factory):
    with FakeEngine() as engine, serve(tmp_path_factory.mktemp("gateway"), "--upstream", engine.url) as server:
        yield engine, server


@pytest.fixture
def engine(shared_gateway):
    """The scripted engine behind `gateway`."""
    engine, server = shared_gateway
    engine.reset()
    yield engine
    eventually(lambda: engine.open_requests == 0 and server.metric("sayable_requests_in_flight") == 0)
    assert "Unexpected" not in server.log
    assert "Traceback" not in server.log


@pytest.fixture
def gateway(shared_gateway, engine):
    return shared_gateway[1]


@pytest.fixture
def rise(gateway):
    """How much a metric has grown since the test began."""
    before = gateway.http.get("/metrics").text
    return lambda name, **labels: gateway.metric(name, **labels) - metric(before, name, **labels)


@pytest.fixture
def lora(tmp_path):
    """Writes a small adapter for the scripted engine."""
    return lambda seed, **options: write_lora(
        tmp_path / f"lora-{seed}", seed=seed, **{"layers": 1, "base_model_name_or_path": MODEL, **options}
    )


@pytest.fixture
def own_engine():
    with FakeEngine() as engine:
        yield engine
