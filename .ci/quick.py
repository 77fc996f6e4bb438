"""What `make quick` runs: the static checks, and the notebooks nearest to a change, for as long as two minutes allow.

`make quick BASE=HEAD~3` compares with that commit.
"""

import subprocess
import sys
import time

from checks import expected_seconds, notebook_checks, static_checks
from runner import run_checks, summarise
from sources import ROOT, cells, exported_module, mentioned_modules, module_name, notebooks

SECONDS = 110
# A change to one of these may break any notebook.
FOUNDATIONS = (".ci/", "constraints.txt", "pyproject.toml", "settings.ini", "setup.py")


def git(*arguments: str) -> list[str]:
    done = subprocess.run(["git", "-c", "core.quotePath=false", *arguments], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}`make quick` asks git what changed. Name a commit with BASE=, or run `make test`.")
    return done.stdout.splitlines()


def changed_files(base: str) -> list[str]:
    """The files that differ from where this branch left `base`, whether committed or not."""
    [commit] = git("merge-base", "HEAD", base)
    return git("diff", "--name-only", "--no-renames", commit, "--") + git("ls-files", "--others", "--exclude-standard")


def distances(changed: list[str]) -> dict[str, int]:
    """The notebooks that a change touches: 0 if changed themselves, 1 if they use a changed module, and so on."""
    code = {path.relative_to(ROOT).as_posix(): "\n".join(cells(path, "code")) for path in notebooks()}
    uses = {name: mentioned_modules(text) for name, text in code.items()}
    found = {name: 0 for name in code if name in changed}
    modules = {module_name(name) for name in changed if name.startswith("fprl/")}
    distance = 1
    while modules:
        shortcuts = {f"fprl.{module.split('.')[-1]}" for module in modules}  # as `fprl.pretrain` is for its module
        reached = [name for name in code if name not in found and uses[name] & (modules | shortcuts)]
        found.update(dict.fromkeys(reached, distance))
        modules = {module for name in reached if (module := exported_module(code[name]))}
        distance += 1
    if any(name.startswith(FOUNDATIONS) for name in changed):
        return {name: found.get(name, distance) for name in code}
    return found


def main(base: str = "main") -> int:
    deadline = time.monotonic() + SECONDS
    changed = changed_files(base)
    distance = distances(changed)
    static, everything = static_checks(), notebook_checks()
    expected = expected_seconds([check.name for check in static + everything])
    expected["mypy"] = 0  # its cache makes it quick, and grows even if it is cut short
    touched = [check for check in everything if check.name in distance]
    touched.sort(key=lambda check: (distance[check.name], expected[check.name]))
    print(f"Files that differ from {base}: {len(changed)}. Notebooks that they touch: {len(touched)}.", flush=True)

    outcomes, skipped = run_checks(static + touched, expected, deadline)
    late = [check.name for check in static + touched if check.name not in outcomes]
    if late:
        print(f"Left out for lack of time, the nearest to the change first ({len(late)}):", *late, sep="\n  ")
    print(f"Left out because they import nothing that changed: {len(everything) - len(touched)} notebooks.")
    print("`make test` runs everything, and `make test ONLY=word` the checks with that word in their name.")
    return summarise(outcomes, skipped)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
