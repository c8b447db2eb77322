"""Runs a script, and refuses it any host but this one: `python on_loopback.py SCRIPT ARGS`."""

import runpy
import sys


def refuse_other_hosts(event, details):
    if event == "socket.getaddrinfo":
        host = details[0]
    elif event in ("socket.connect", "socket.sendto"):
        host = details[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        print(f"Refused a connection to {host}", file=sys.stderr, flush=True)
        raise ConnectionRefusedError(host)


sys.addaudithook(refuse_other_hosts)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
