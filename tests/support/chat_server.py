"""An OpenAI-compatible server on loopback whose replies come from a function."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"object": "list", "data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append({**request, "path": self.path, "headers": self.headers})
        if request["model"] not in self.server.models:
            return self._send(404, {"error": {"message": f"no model is called {request['model']}"}})
        reply = self.server.reply(request)
        if isinstance(reply, int):
            return self._send(reply, {"error": {"message": "scripted fault"}})
        if isinstance(reply, dict):
            return self._send(200, reply)
        text, finish = reply if isinstance(reply, tuple) else (reply, "stop")
        return self._send(200, {"choices": [{"message": {"content": text}, "finish_reason": finish}]})

    def _send(self, status, body):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def chat_server(reply, models=("small",)):
    """`reply(request)` gives a text, a text and a finish reason, an error status, or a whole body."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.reply, server.models, server.requests = reply, models, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def dead_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
