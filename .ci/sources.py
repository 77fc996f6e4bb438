"""Reads the repository: its notebooks, and what they and the modules import."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def notebooks(root: Path = ROOT) -> list[Path]:
    return sorted(path for path in (root / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)


def cells(notebook: Path, kind: str) -> list[str]:
    """The text of each 'code' or 'markdown' cell."""
    stored = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in stored if cell["cell_type"] == kind]


def module_name(relative: str) -> str:
    """'fprl/core/lock.py' is 'fprl.core.lock'."""
    return relative.removesuffix(".py").replace("/", ".").removesuffix(".__init__")


def modules(root: Path = ROOT) -> dict[str, str]:
    """The source of each module of the package."""
    paths = sorted((root / "fprl").rglob("*.py"))
    return {module_name(path.relative_to(root).as_posix()): path.read_text(encoding="utf-8") for path in paths}


def exported_module(code: str) -> str | None:
    """The module that a notebook with this code exports to."""
    found = re.search(r"^#\s?\| default_exp ([\w.]+)", code, re.MULTILINE)
    return f"fprl.{found[1]}".removesuffix(".__init__") if found else None


def mentioned_modules(code: str) -> set[str]:
    """What may be a module of the package, among the names that `code` imports or spells out for a child process."""
    names = set(re.findall(r"\bfprl(?:\.\w+)+", code))
    for package, imported in re.findall(r"from (fprl[\w.]*) import (\([^)]*|.*)", code):
        names.update(f"{package}.{name}" for name in re.findall(r"\w+", imported))
    return names
