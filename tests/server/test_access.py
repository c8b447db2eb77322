"""Keys, and who may call a server that has none."""

import stat

import pytest

from sayable.errors import SayableError
from sayable_server.access import read_admin_key
from tests.support.calls import ask, post
from tests.support.fake_engine import FakeEngine
from tests.support.servers import serve


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_the_admin_key_is_made_private_and_always_needed(gateway):
    assert stat.S_IMODE((gateway.data_dir / "admin-key").stat().st_mode) == 0o600
    assert gateway.admin("GET").status_code == 200
    for method, path in [("GET", ""), ("POST", "/a/versions"), ("POST", "/a/rollback"), ("DELETE", "/a")]:
        for headers in ({}, bearer("wrong"), {"Authorization": "Bearer"}):
            assert gateway.http.request(method, f"/admin/adapters{path}", headers=headers).status_code == 401


def test_each_key_opens_only_its_own_door(tmp_path):
    keys = {"SAYABLE_API_KEY": "for-calls\n", "SAYABLE_ADMIN_KEY": "for-admin", "SAYABLE_UPSTREAM_KEY": "for-engine"}
    with FakeEngine(key="for-engine") as engine, serve(tmp_path, "--upstream", engine.url, env=keys) as server:
        for key, inference, admin in [("for-calls", 200, 401), ("for-admin", 401, 200), ("for-engine", 401, 401)]:
            assert post(server, ask(), bearer(key)).status_code == inference
            assert server.http.get("/v1/models", headers=bearer(key)).status_code == inference
            assert server.http.get("/admin/adapters", headers=bearer(key)).status_code == admin
        assert post(server, ask()).json()["error"]["code"] == "invalid_api_key"
        assert post(server, ask(), bearer("for-calls") | {"Host": "voice.example"}).status_code == 200
        assert {server.http.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")} == {200}
        assert not (server.data_dir / "admin-key").exists()
        assert "for-" not in server.log


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://site.example"}, {"Origin": "null"}, {"Host": "site.example", "Origin": "http://site.example"}],
)
def test_a_web_page_cannot_use_a_server_with_no_key(gateway, engine, headers):
    assert post(gateway, ask(), headers).status_code == 403
    assert engine.requests == []


def test_the_servers_own_pages_and_local_names_can(gateway):
    assert post(gateway, ask(), {"Origin": gateway.url}).status_code == 200
    for host in ("localhost:8080", "[::1]:8080"):
        assert post(gateway, ask(), {"Host": host}).status_code == 200


def test_behind_a_proxy_that_checks_callers_any_name_will_do(own_engine, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url, "--allow-no-key") as server:
        assert post(server, ask(), {"Host": "voice.example"}).status_code == 200


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbfsecret\r\n", b'"secret"\n\n'])
def test_a_key_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "admin-key").write_bytes(saved)
    assert read_admin_key(tmp_path) == "secret"


@pytest.mark.parametrize("saved", [b"", "secret".encode("utf-16"), b"# The key\nsecret"])
def test_a_key_file_that_no_header_could_carry_is_named(tmp_path, saved):
    (tmp_path / "admin-key").write_bytes(saved)
    with pytest.raises(SayableError, match="admin-key must hold one line"):
        read_admin_key(tmp_path)
