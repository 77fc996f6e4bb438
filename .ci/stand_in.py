"""Takes the place of `python` in the tests: has `warm.py` fork the process, and shares its streams, signals and fate.

Modules (`python -m`) and `Child` processes are forked. Any other command gets a real new Python, and so does every
command if FPRL_TEST_FRESH is set. All that a real one starts is real as well.
"""

import json
import os
import signal
import socket
import sys

FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def can_be_forked(arguments: list[str]) -> bool:
    known = arguments[:1] == ["-m"] or arguments[:3] == ["-P", "-u", "-c"]
    return known and not os.environ.get("FPRL_TEST_FRESH")


def main(folder: str, arguments: list[str]) -> int:
    if not can_be_forked(arguments):
        os.execv(sys.executable, [sys.executable, *arguments])
    request = {"arguments": arguments, "folder": os.getcwd(), "environment": dict(os.environ)}  # noqa: PTH109
    encoded = json.dumps(request).encode()
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(f"{folder}/socket")
        socket.send_fds(server, [b"%8d" % len(encoded)], [0, 1, 2])
        server.sendall(encoded)
        for number in FORWARDED:
            signal.signal(number, lambda number, _: server.send(bytes([number])))
        status = int(server.recv(8) or 1)
        for number in FORWARDED:
            signal.signal(number, signal.SIG_DFL)
    if status < 0:
        os.kill(os.getpid(), -status)
    return status


sys.exit(main(sys.argv[1], sys.argv[2:]))
