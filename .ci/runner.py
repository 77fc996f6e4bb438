"""Runs checks side by side, each in a process of its own, and reports on them."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from checks import Check
from sources import ROOT, modules
from warm import warm_python

WORKERS = min(4, (os.cpu_count() or 1) + 1)  # one more than the cores, as checks also wait
TIMEOUT = 900


@dataclass(frozen=True)
class Outcome:
    passed: bool
    seconds: float  # of CPU time, with all the processes that the check started


def kernel_cache() -> Path:
    """A folder for these very kernels. Numba alone would miss a change to a helper in another file."""
    sources = "".join(source for source in modules().values() if "from numba" in source)
    folder = ROOT / ".numba_cache" / hashlib.sha256(sources.encode()).hexdigest()[:16]
    for other in folder.parent.glob("*"):
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)
    return folder


def _wait(process: subprocess.Popen, seconds: float) -> float | None:
    """The CPU seconds of a process, or None if it had to be killed after so many `seconds`."""
    start = time.monotonic()
    timer = threading.Timer(seconds, process.kill)
    timer.daemon = True
    timer.start()
    _, status, usage = os.wait4(process.pid, 0)
    timer.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    killed = process.returncode < 0 and time.monotonic() - start >= seconds
    return None if killed else usage.ru_utime + usage.ru_stime


def _run(check: Check, expected: float, python: str, deadline: float | None) -> Outcome | None:
    """Run one check. None means that there was no time for it before the `deadline`."""
    allowed = TIMEOUT if deadline is None else deadline - time.monotonic()
    if expected > allowed:
        return None
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, tempfile.TemporaryFile() as output:
        cpu_log = Path(name) / "cpu"
        cpu_log.touch()
        process = subprocess.Popen(
            [python, *check.arguments] if check.warm else check.arguments,
            cwd=name if check.warm else ROOT,
            env=os.environ | {"TMPDIR": name, "FPRL_CPU_LOG": str(cpu_log)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        own = _wait(process, allowed)
        if own is None and deadline is not None:
            return None
        seconds = (own or 0) + sum(map(float, cpu_log.read_text().split()))
        if process.returncode:
            output.seek(0)
            ending = f"no end after {TIMEOUT} s" if own is None else f"exit status {process.returncode}"
            report = f"FAIL {check.name}\n{output.read().decode(errors='replace')}{ending}\n"
        else:
            report = f"ok   {check.name} ({seconds:.1f} s of CPU)\n"
    print(report, end="", flush=True)
    return Outcome(process.returncode == 0, seconds)


def run_checks(
    checks: Sequence[Check], expected: dict[str, float], deadline: float | None = None
) -> tuple[dict[str, Outcome], list[str]]:
    """Start `checks` in this order. Returns how those that finished ended, and what they say they skipped."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        skip_log = scratch / "skipped"
        skip_log.touch()
        (scratch / "frames").mkdir()
        os.environ.pop("IN_TEST", None)  # nbdev exports nothing while this is set
        os.environ |= {
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / ".ci")]),
            "OMP_NUM_THREADS": "1",
            "NUMBA_CACHE_DIR": str(kernel_cache()),
            "TRITON_CACHE_DIR": str(ROOT / ".triton_cache"),
            "FPRL_TEST_FRAMES": str(scratch / "frames"),
            "FPRL_SKIP_LOG": str(skip_log),
            "FPRL_SHARED": str((ROOT / os.environ.get("FPRL_SHARED", "../shared")).resolve()),
        }
        server = warm_python(scratch) if any(check.warm for check in checks) else nullcontext(sys.executable)
        with server as python, ThreadPoolExecutor(WORKERS) as pool:
            run = partial(_run, python=python, deadline=deadline)
            outcomes = list(pool.map(run, checks, [expected[check.name] for check in checks]))
        finished = {check.name: outcome for check, outcome in zip(checks, outcomes, strict=True) if outcome}
        return finished, skip_log.read_text(encoding="utf-8").splitlines()


def summarise(outcomes: dict[str, Outcome], skipped: Sequence[str]) -> int:
    """Print the last lines, and return the exit status."""
    for reason in skipped:
        print(f"skip {reason}")
    failed = sum(not outcome.passed for outcome in outcomes.values())
    tail = f", {len(skipped)} skipped" if skipped else ""
    print(f"{len(outcomes) - failed} passed, {failed} failed{tail}")
    return 1 if failed else 0
