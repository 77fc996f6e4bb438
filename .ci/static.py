"""The checks that run no notebook. `python -m static NAME` prints the problems that one finds."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from sources import ROOT, cells, modules, notebooks


def export(root: Path) -> Iterator[str]:
    """Export into an empty folder and compare, which also finds modules whose notebook is gone."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        shutil.copytree(root / "nbs", copy / "nbs")
        shutil.copy(root / "pyproject.toml", copy)
        subprocess.run([Path(sys.executable).with_name("nbdev_export")], cwd=copy, check=True)
        fresh, stored = modules(copy), modules(root)
    if stale := sorted(name for name in fresh | stored if fresh.get(name) != stored.get(name)):
        yield f"Out of step with nbs/: {', '.join(stale)}. Delete them and run `make export`."


def numbering(root: Path) -> Iterator[str]:
    """Each folder numbers its notebooks from 01. The tour and the papermill notebooks go by name."""
    folders = defaultdict(list)
    for notebook in notebooks(root):
        folders[notebook.parent.relative_to(root).as_posix()].append(notebook.name)
    for folder, names in folders.items():
        wrong = [(number, name) for number, name in enumerate(names, 1) if not name.startswith(f"{number:02}_")]
        if wrong and folder not in ("nbs", "nbs/experiments"):
            number, name = wrong[0]
            yield f"{folder}/{name} should begin with {number:02}_."


def _blocks(page: Path) -> list[Token]:
    texts = cells(page, "markdown") if page.suffix == ".ipynb" else [page.read_text(encoding="utf-8")]
    parser = MarkdownIt().enable("table")
    formula = re.compile(r"\$\$.*?\$\$", re.DOTALL)  # in which [a](b) is no link
    return [block for text in texts for block in parser.parse(formula.sub("", text))]


def _anchors(page: Path) -> set[str]:
    """JupyterLab joins a heading's words with hyphens. Markdown sites also drop its capitals and punctuation."""
    blocks, anchors = _blocks(page), set()
    for opening, heading in zip(blocks, blocks[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children or [])
            if page.suffix == ".md":
                text = re.sub(r"[^\w\- ]", "", text.lower())
            anchors.add(text.replace(" ", "-"))
    return anchors


def links(root: Path) -> Iterator[str]:
    """Every relative link leads to a file, and to a heading in it if it names one."""
    for page in [*notebooks(root), *root.glob("*.md"), *root.glob("*/README.md"), *root.glob("docs/**/*.md")]:
        parts = [part for block in _blocks(page) for part in block.children or []]
        for link in [str(part.attrs[key]) for part in parts for key in ("href", "src") if key in part.attrs]:
            address = urlsplit(link)
            if address.scheme or address.netloc:
                continue
            target = page.parent / unquote(address.path) if address.path else page
            names_heading = address.fragment and target.suffix in (".md", ".ipynb")
            if not target.exists():
                yield f"{page.relative_to(root)}: {link} leads to no file."
            elif names_heading and unquote(address.fragment) not in _anchors(target):
                yield f"{page.relative_to(root)}: {link} leads to no heading."


CHECKS = {check.__name__: check for check in (export, numbering, links)}

if __name__ == "__main__":
    sys.exit("\n".join(CHECKS[sys.argv[1]](ROOT)) or None)
