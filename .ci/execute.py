"""`python -m execute NOTEBOOK` runs a notebook's cells in this process, and exits with 1 if one fails."""

import sys
from pathlib import Path

from nbdev.test import test_nb

if __name__ == "__main__":
    passed, _ = test_nb(Path(sys.argv[1]), basepath=Path(__file__).resolve().parent.parent, cell_timeout=900)
    sys.exit(0 if passed else 1)
