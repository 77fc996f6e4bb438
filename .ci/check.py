"""What `make test` runs: the static checks, then every notebook, the longest first.

`make test ONLY="scan mypy"` runs the checks whose names contain one of those words.
`make test ONLY=--record` also stores what each check cost, in seconds.json.
"""

import argparse
import sys

from checks import expected_seconds, needs_missing_triton, notebook_checks, record_seconds, static_checks
from runner import run_checks, summarise
from sources import notebooks


def main(words: list[str], record: bool) -> int:
    checks = [
        check for check in static_checks() + notebook_checks() if not words or any(w in check.name for w in words)
    ]
    if not checks:
        sys.exit(f"No check has any of {words} in its name.")
    expected = expected_seconds([check.name for check in checks])
    checks.sort(key=lambda check: (check.warm, -expected[check.name]))  # the server warms up during the static checks
    outcomes, skipped = run_checks(checks, expected)
    if record:
        record_seconds({name: outcome.seconds for name, outcome in outcomes.items() if outcome.passed})
    skipped += [f"{path.name}: Triton is not installed" for path in notebooks() if needs_missing_triton(path)]
    return summarise(outcomes, skipped)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--record", action="store_true")
    sys.exit(main(**vars(parser.parse_args())))
