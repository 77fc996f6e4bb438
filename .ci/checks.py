"""The list of checks, and what each is known to cost."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from sources import ROOT, notebooks
from static import CHECKS

# The papermill notebooks default to real runs; these parameters shrink them to seconds.
SMALL = {
    "finetune": {"preset": "smoke", "steps": 4, "out": "run"},
    "benchmark": {"quick": True},
    "ablation": {
        "study": "does-it-help",
        "preset": "smoke",
        "out": "study",
        "tasks": "classify",
        "scoring": "probe",
        "arms": "fprl",
        "fractions": 1,
        "steps": 2,
    },
}
# A study runs the first of these experiments, and the demo the other two.
RUN_BY_OTHERS = ("cell", "pretrain", "compare")
SECONDS_FILE = ROOT / ".ci" / "seconds.json"
UNKNOWN_SECONDS = 20  # a new check may be long, so it starts early


@dataclass(frozen=True)
class Check:
    name: str
    arguments: tuple[str, ...]  # for Python if `warm`, and otherwise a whole command
    warm: bool = False  # runs in a fork of the warm server, in an empty folder


def static_checks() -> list[Check]:
    tools = Path(sys.executable).parent
    return [
        Check("mypy", (str(tools / "mypy"),)),
        Check("ruff check", (str(tools / "ruff"), "check", ".", ".ci")),
        Check("ruff format", (str(tools / "ruff"), "format", "--check", "nbs", ".ci", "setup.py")),
        Check("layers", (str(tools / "lint-imports"), "--no-cache")),
        *(Check(name, (sys.executable, "-m", "static", name)) for name in CHECKS),
    ]


def needs_missing_triton(notebook: Path) -> bool:
    return "triton" in notebook.stem and not find_spec("triton")  # it is Linux only


def notebook_checks() -> list[Check]:
    checks = []
    for path in notebooks():
        name = path.relative_to(ROOT).as_posix()
        if path.parent.name != "experiments":
            if not needs_missing_triton(path):
                checks.append(Check(name, ("-m", "execute", str(path)), warm=True))
        elif path.stem not in RUN_BY_OTHERS:
            parameters = json.dumps(SMALL[path.stem])
            checks.append(Check(name, ("-m", "papermill", str(path), "executed.ipynb", "-y", parameters), warm=True))
    return checks


def _unnumbered(name: str) -> str:
    return "/".join(part.lstrip("0123456789_") for part in name.split("/"))


def expected_seconds(names: list[str]) -> dict[str, float]:
    """The CPU seconds of each check when they were last recorded. They only decide the order, so they may be stale."""
    recorded = json.loads(SECONDS_FILE.read_text())
    return {name: recorded.get(_unnumbered(name), UNKNOWN_SECONDS) for name in names}


def record_seconds(measured: Mapping[str, float]) -> None:
    known = {_unnumbered(check.name) for check in static_checks() + notebook_checks()}
    seconds = {name: old for name, old in json.loads(SECONDS_FILE.read_text()).items() if name in known}
    seconds.update({_unnumbered(name): round(cost, 1) for name, cost in measured.items()})
    SECONDS_FILE.write_text(json.dumps(seconds, indent=0, sort_keys=True) + "\n")
