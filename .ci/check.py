"""What `make test` runs: the static checks, then every notebook in a process of its own.

`make test ONLY="scan mypy"` runs the checks whose names contain one of those words.
"""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
NOTEBOOKS = sorted(p for p in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in p.parts)
# The papermill notebooks default to real runs; these parameters shrink them to seconds.
SMALL = {
    "finetune": {"preset": "smoke", "steps": 4, "out": "run"},
    "benchmark": {"quick": True},
    "ablation": {"study": "does-it-help", "preset": "smoke", "out": "study", "tasks": "classify", "scoring": "probe"}
    | {"arms": "fprl", "fractions": 1, "steps": 2},
}
# Importing these takes longer than most notebooks' tests. A server does it once, and each notebook is forked from it.
PRELOADED = ["accelerate", "matplotlib.figure", "nbdev.test", "numba", "sklearn.metrics", "timm", "torchvision"]
PROCESSES = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
PROCESSES.set_forkserver_preload(PRELOADED)
TIMEOUT = 900


class Failure(Exception):
    pass


def run(tool: str, *arguments: object, cwd: Path = ROOT) -> None:
    command = [str(BIN / tool), *map(str, arguments)]
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired as error:
        raise Failure(str(error)) from None
    if done.returncode:
        raise Failure(f"{done.stdout}{done.stderr}exit status {done.returncode}")


def modules(root: Path) -> dict[str, bytes]:
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in (root / "fprl").rglob("*.py")}


def check_export() -> None:
    """Export into an empty folder and compare, which also finds modules whose notebook is gone."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        shutil.copytree(ROOT / "nbs", copy / "nbs")
        shutil.copy(ROOT / "pyproject.toml", copy)
        run("nbdev_export", cwd=copy)
        fresh, stored = modules(copy), modules(ROOT)
    stale = sorted(name for name in fresh | stored if fresh.get(name) != stored.get(name))
    if stale:
        raise Failure(f"Out of step with nbs/: {', '.join(stale)}. Delete them and run `make export`.")


def execute(notebook: Path, output: Path) -> bool:
    """Run a notebook's cells in this process, and say whether all passed."""
    from nbdev.test import test_nb

    multiprocessing.set_start_method(None, force=True)  # loader workers start as they do for a user
    tempfile.tempdir = str(output.parent)  # a forked process does not tidy up when it exits
    with output.open("w") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    return test_nb(notebook, basepath=ROOT, cell_timeout=TIMEOUT)[0]


def check_notebook(notebook: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if notebook.parent.name == "experiments":
            run("papermill", notebook, "executed.ipynb", "-y", json.dumps(SMALL[notebook.stem]), cwd=Path(folder))
            return
        output = Path(folder) / "output"
        output.touch()
        with suppress(BrokenExecutor), ProcessPoolExecutor(1, PROCESSES) as process:
            if process.submit(execute, notebook, output).result():
                return
        raise Failure(output.read_text(errors="replace") or "The process died.")


def passes(name: str, check: Callable[[], None]) -> bool:
    start, problem = time.monotonic(), ""
    try:
        check()
    except Failure as failure:
        problem = f"\n{failure}"
    print(f"{'FAIL' if problem else 'ok':4} {name} ({time.monotonic() - start:.0f} s){problem}", flush=True)
    return not problem


def main(words: list[str]) -> int:
    # The slow notebooks have the high numbers, and go first. A study runs cell.ipynb, and the demo the other two.
    notebooks = [path for path in reversed(NOTEBOOKS) if path.stem not in ("cell", "pretrain", "compare")]
    lacking = [] if find_spec("triton") else [path for path in notebooks if "triton" in path.stem]  # it is Linux only
    notebooks = [path for path in notebooks if path not in lacking]
    checks: dict[str, Callable[[], None]] = {
        "export": check_export,
        "ruff check": partial(run, "ruff", "check", ".", ".ci"),
        "ruff format": partial(run, "ruff", "format", "--check", "nbs", ".ci", "setup.py"),
        "mypy": partial(run, "mypy"),
        "layers": partial(run, "lint-imports", "--no-cache"),
    } | {path.relative_to(ROOT).as_posix(): partial(check_notebook, path) for path in notebooks}
    checks = {name: check for name, check in checks.items() if not words or any(w in name for w in words)}
    if not checks:
        sys.exit(f"No check has any of {words} in its name.")

    with tempfile.TemporaryDirectory() as scratch:
        skip_log = Path(scratch) / "skipped"
        skip_log.touch()
        os.environ.pop("IN_TEST", None)  # nbdev exports nothing while this is set
        os.environ |= {
            "OMP_NUM_THREADS": "1",
            "NUMBA_CACHE_DIR": str(Path(scratch) / "numba"),  # a cached kernel can outlive its source
            "TRITON_CACHE_DIR": str(Path(scratch) / "triton"),
            "FPRL_SKIP_LOG": str(skip_log),
            "FPRL_SHARED": str((ROOT / os.environ.get("FPRL_SHARED", "../shared")).resolve()),
        }
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            results = list(pool.map(passes, checks, checks.values()))
        skipped = skip_log.read_text(encoding="utf-8").splitlines()
        skipped += [f"{path.name}: Triton is not installed" for path in lacking]

    for reason in skipped:
        print(f"skip {reason}")
    tail = f", {len(skipped)} skipped" if skipped else ""
    print(f"{sum(results)} passed, {results.count(False)} failed{tail}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
