"""The gateway's HTTP client, against servers that answer in every legal way and some others."""

import asyncio
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress

import pytest
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st

from sayable_server.engine import pool as pool_module
from sayable_server.engine.pool import Dropped, Pool, Unreachable
from tests.support.calls import ask, post
from tests.support.fake_engine import FakeEngine
from tests.support.programs import program
from tests.support.servers import serve

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nHello"
CLOSE = None


@asynccontextmanager
async def answering(*parts, path="", tls=None):
    """A pool for a server that writes these parts for each request, and the (port, head) of those requests."""
    requests = []

    async def answer(reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                requests.append((writer.get_extra_info("peername")[1], await reader.readuntil(b"\r\n\r\n")))
                for part in parts:
                    if part is CLOSE:
                        raise OSError
                    writer.write(part)
                    await asyncio.sleep(0.001)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=tls) as server:
        port = server.sockets[0].getsockname()[1]
        pool = Pool(f"http{'s' if tls else ''}://127.0.0.1:{port}{path}", {"authorization": "Bearer key"})
        try:
            yield pool, requests
        finally:
            pool.close()
            await asyncio.sleep(0.005)


async def get(pool):
    return await (await pool.request("GET", "/v1/models")).read()


def ports(requests):
    return len({port for port, _ in requests})


@settings(max_examples=40)
@given(st.lists(st.binary(min_size=1, max_size=9), max_size=4), st.integers(1, 90), st.sampled_from([0, 1, 2]))
def test_a_body_is_the_same_however_it_is_framed_and_cut(parts, size, framing):
    body = b"".join(parts)
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in parts)
    data = [
        OK + b"Content-Length: %d\r\n\r\n%b" % (len(body), body),
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK + b"Transfer-Encoding: chunked\r\n\r\n" + chunks + b"0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\n" + body,
    ][framing]
    size = max(size, len(data) // 12)
    writes = [data[start : start + size] for start in range(0, len(data), size)] + [CLOSE] * (framing == 2)

    async def check():
        async with answering(*writes) as (pool, requests):
            assert await get(pool) == body
            taken = asyncio.Queue()
            (await pool.request("GET", "/")).stream(taken.put_nowait)
            streamed = b""
            while part := await taken.get():
                streamed += part
            assert streamed == body
            assert ports(requests) == (2 if framing == 2 else 1)

    uvloop.run(check())


async def test_a_request_goes_under_the_urls_path_with_the_key():
    async with answering(HELLO, path="/team a") as (pool, requests):
        await get(pool)
    assert requests[0][1].startswith(b"GET /team%20a/v1/models HTTP/1.1\r\nhost: 127.0.0.1:")
    assert b"\r\nauthorization: Bearer key\r\n" in requests[0][1]


@pytest.mark.parametrize(
    "parts",
    [
        [CLOSE],
        [b"SSH-2.0-OpenSSH\r\n"],
        [OK, CLOSE],
        [HELLO[:-1], CLOSE],
        [OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n", CLOSE],
        [OK + b"Transfer-Encoding: chunked\r\n\r\nnot a size\r\n"],
    ],
)
async def test_half_a_response_is_never_taken_for_a_whole_one(parts):
    async with answering(*parts) as (pool, _):
        with pytest.raises(Dropped):
            await get(pool)


@pytest.mark.parametrize(
    "parts",
    [
        [HELLO, CLOSE],
        [HELLO.replace(OK, OK + b"Connection: close\r\n")],
        [HELLO, b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n"],
        [HELLO + b"and some more"],
        [HELLO.replace(b"200 OK", b"413 Content Too Large")],
    ],
)
async def test_a_connection_that_the_server_has_spoilt_is_not_used_again(parts):
    async with answering(*parts) as (pool, requests):
        for _ in range(2):
            assert await get(pool) == b"Hello"
            await asyncio.sleep(0.05)
        assert ports(requests) == 2


async def test_a_connection_that_has_idled_too_long_is_not_used_again(monkeypatch):
    monkeypatch.setattr(pool_module, "IDLE_SECONDS", 0)
    async with answering(HELLO) as (pool, requests):
        assert [await get(pool), await get(pool)] == [b"Hello"] * 2
        assert ports(requests) == 2


async def test_tls_needs_a_certificate_that_the_system_trusts(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=engine"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    async with answering(HELLO, tls=tls) as (pool, _):
        with pytest.raises(Unreachable, match="certificate verify failed"):
            await get(pool)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setattr(pool_module, "_tls", ssl.create_default_context)
        assert await get(pool) == b"Hello"


def test_the_log_says_why_an_engine_is_out_of_reach(own_engine, tmp_path):
    with serve(tmp_path, "--upstream", own_engine.url.replace("http", "https"), ready=False) as server:
        assert "SSL" in server.wait_for("can't be reached: (.+)")[1]


def test_a_model_may_be_named_like_the_gateways_own_adapters(tmp_path):
    with FakeEngine("sayable-voice") as engine, serve(tmp_path, "--upstream", engine.url, seconds=30) as server:
        assert post(server, ask(model="sayable-voice")).status_code == 200
