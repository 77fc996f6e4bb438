"""A Python that has done its imports and loaded the kernels, from which the tests' processes are forked.

Starting takes longer than most notebooks' tests, and a study's test starts many processes. So `sys.executable` is
pointed at `stand_in.py`, which asks this server for a fork and then behaves as that process would.
"""

import atexit
import gc
import io
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

HERE = Path(__file__).resolve().parent


@contextmanager
def warm_python(folder: Path) -> Iterator[str]:
    """Start the server, and yield a program to use in place of `python`. Only Linux can fork PyTorch safely."""
    if sys.platform != "linux":
        yield sys.executable
        return
    program = folder / "python"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "{HERE / "stand_in.py"}" "{folder}" "$@"\n')
    program.chmod(0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen(64)  # requests queue here until the server is ready
        command = [sys.executable, "-u", __file__, str(listener.fileno()), str(program)]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], start_new_session=True)
    with server:
        try:
            yield str(program)
        finally:
            os.killpg(server.pid, signal.SIGKILL)  # and any fork that a failed check has left behind


def _run(arguments: list[str]) -> None:
    """Do what `python -m MODULE ...` or `python -P -u -c PROGRAM ...` does."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if arguments[0] == "-m":
        sys.path.insert(0, str(Path.cwd()))
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = ["-c", *arguments[4:]]
        exec(arguments[3], vars(main))


def _renew_streams() -> None:
    """Python's own remember what the server's streams were, such as whether they can seek."""
    encoding, _, errors = os.environ.get("PYTHONIOENCODING", sys.stdout.encoding).partition(":")
    sys.stdin = sys.__stdin__ = io.TextIOWrapper(io.BufferedReader(io.FileIO(0, "r", closefd=False)), encoding)
    out, err = (io.FileIO(number, "w", closefd=False) for number in (1, 2))
    sys.stdout = sys.__stdout__ = io.TextIOWrapper(out, encoding, errors or None, write_through=True)
    sys.stderr = sys.__stderr__ = io.TextIOWrapper(err, encoding, "backslashreplace", write_through=True)


def _become(request: dict, streams: list[int], program: str) -> NoReturn:
    """Turn this fork into the process that was asked for."""
    import numpy
    import torch

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["folder"])
    inherited = [str(HERE), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ.clear()
    os.environ.update(request["environment"])
    wanted = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:] = [*wanted, *(entry for entry in sys.path if entry not in inherited)]
    sys.executable = program
    _renew_streams()
    tempfile.tempdir = None
    torch.set_num_threads(int(os.environ.get("OMP_NUM_THREADS", "1")))
    torch.default_generator.seed()  # or two ranks would agree by accident
    numpy.random.seed()
    status = 0
    try:
        _run(request["arguments"])
    except SystemExit as leaving:
        if isinstance(leaving.code, int | None):
            status = leaving.code or 0
        else:
            print(leaving.code, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    os._exit(status)  # taking the modules apart would cost a second


def _forward_signals(connection: socket.socket, pid: int) -> None:
    with suppress(OSError):
        while number := connection.recv(1):
            os.kill(pid, number[0])
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)  # the stand-in was killed


def _attend(connection: socket.socket, program: str) -> NoReturn:
    """Fork the process for one request, pass signals on to it, and report how it ended.

    Numba aborts the direct child of a process that has used OpenMP. The server keeps to one thread, so it has no pool
    that a fork could lose, and this grandchild is safe.
    """
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    size, streams, _, _ = socket.recv_fds(connection, 8, 3)
    request = json.loads(connection.recv(int(size), socket.MSG_WAITALL))
    if not (pid := os.fork()):
        connection.close()
        _become(request, streams, program)
    for stream in streams:
        os.close(stream)
    threading.Thread(target=_forward_signals, args=[connection, pid], daemon=True).start()
    _, status, usage = os.wait4(pid, 0)
    with suppress(KeyError, OSError), Path(request["environment"]["FPRL_CPU_LOG"]).open("a") as log:
        print(usage.ru_utime + usage.ru_stime, file=log)
    with suppress(OSError):
        connection.sendall(str(os.waitstatus_to_exitcode(status)).encode())
    os._exit(0)


def _end_with_parent() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def serve(listener: socket.socket, program: str) -> NoReturn:
    from preload import preload

    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.disable()
    preload()
    gc.collect()
    gc.freeze()  # a fork's collector then neither walks nor copies all this
    gc.enable()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as connection:
            if not os.fork():
                listener.close()
                _attend(connection, program)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
