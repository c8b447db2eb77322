"""What the study's tests share. Every judgment here is made by rule."""

import io
import json
import re
import subprocess
import sys
import threading
import wave
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec

from sayable_training.study.judgment import FORMAT, Judgment, Pair, Reply


def pair(number=0, a="Use the red wire.", b="Take the long blue cable over there.", configs=("tuned", "base")):
    prompt = [{"role": "user", "content": f"Which lead fits socket {number}?"}]
    return Pair(prompt, Reply(a, configs[0]), Reply(b, configs[1]))


def judgment(pair, choice="a", margin="slightly", **others):
    given = {"rater": "r1", "mode": "listen", "first": "a", "labelled_by": "rule"} | others
    return Judgment(format=FORMAT, pair=pair, choice=choice, margin=margin, **given)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(msgspec.to_builtins(row)) + "\n" for row in rows))
    return path


def wav_of(text, seconds=0.01):
    """A WAV file whose samples start with the text, so that a test can tell what a clip says."""
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 1, 20_000, 0, "NONE", ""))
        sound.writeframes(text.encode().ljust(int(20_000 * seconds), b"\0"))
    return file.getvalue()


def said(wav):
    with wave.open(io.BytesIO(wav)) as sound:
        return sound.readframes(sound.getnframes()).rstrip(b"\0").decode()


class _Speech(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append({**request, "path": self.path, "key": self.headers["authorization"]})
        answer = self.server.speak(request["input"])
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(b'{"error": {"message": "scripted fault"}}' if isinstance(answer, int) else answer)

    def log_message(self, *arguments):
        pass


@contextmanager
def speech_server():
    """OpenAI's speech API on loopback. `speak(text)` gives the body, or an error status."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Speech) as server:
        server.speak, server.requests, server.url = wav_of, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def study_process(*arguments, port=0):
    """The real command. It is killed at the end, with no chance to tidy up."""
    command = [sys.executable, "-c", "import sys, sayable.cli; sys.exit(sayable.cli.main())", "study", "serve"]
    with subprocess.Popen([*command, *map(str, arguments), f"--port={port}"], stderr=subprocess.PIPE, text=True) as run:
        try:
            log = ""
            while not (address := re.search(r"Raters open (http://\S+:(\d+)/)", log)):
                line = run.stderr.readline()
                assert line, log
                log += line
            run.url, run.port = address[1], int(address[2])
            yield run
        finally:
            run.kill()
