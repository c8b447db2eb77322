import os

import pytest
from hypothesis import HealthCheck, settings

# The programs that tests start would otherwise compile torch and vLLM anew each time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def _fail_if_skipped(report):
    """CI installs every outside program, so a skip there means that something went untested."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Skips fail in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """No test reads or fills the user's cache of replies."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAYABLE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
