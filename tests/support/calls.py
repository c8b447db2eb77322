"""Chat requests as tests make them."""

import json
import socket
from contextlib import contextmanager

from tests.support.fake_engine import MODEL


def ask(text="Hello", model=MODEL, **fields):
    return {"model": model, "messages": [{"role": "user", "content": text}], **fields}


def post(server, fields, headers=None):
    return server.http.post("/v1/chat/completions", json=fields, headers=headers)


def version_for(server, model, text="Hello", headers=None, **fields):
    """The version that answers."""
    return post(server, ask(text, model, **fields), headers).headers.get("x-sayable-version")


def stream(server, fields, headers=None):
    """A stream's chunks, with "[DONE]" as a string."""
    response = post(server, {**fields, "stream": True}, headers)
    assert response.status_code == 200, response.text
    return events(response.content)


def events(body):
    payloads = [line[6:] for line in body.split(b"\n") if line.startswith(b"data: ")]
    return ["[DONE]" if payload == b"[DONE]" else json.loads(payload) for payload in payloads]


def choices(chunks, index=0):
    every = [choice for chunk in chunks if chunk != "[DONE]" for choice in chunk.get("choices", [])]
    return [choice for choice in every if choice["index"] == index]


def deltas(chunks, index=0):
    return [text for choice in choices(chunks, index) if (text := choice["delta"].get("content"))]


def text_of(chunks, index=0):
    return "".join(deltas(chunks, index))


@contextmanager
def raw_request(server, path, body, *, length=None, headers=""):
    """A request on a bare socket, which closes when the block ends, as a caller's does on hanging up."""
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n{headers}\r\n"
        connection.sendall(head.encode() + body)
        yield connection


def open_call(server, fields):
    return raw_request(server, "/v1/chat/completions", json.dumps(fields).encode())


def read_until(connection, marker):
    received = b""
    while marker not in received:
        data = connection.recv(65536)
        assert data, f"The server closed the connection after: {received!r}"
        received += data
    return received
