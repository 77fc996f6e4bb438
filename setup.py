"""Builds the package from settings.ini, and ships the papermill notebooks inside it."""

import shutil
from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent
parser = ConfigParser()
parser.read(ROOT / "settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]


def lines(key: str) -> list[str]:
    return settings[key].strip().splitlines()


class BuildWithExperiments(build_py):
    def run(self) -> None:
        super().run()
        target = Path(self.build_lib) / "fprl" / "experiments"
        target.mkdir(parents=True, exist_ok=True)
        for notebook in (ROOT / "nbs" / "experiments").glob("*.ipynb"):
            shutil.copy(notebook, target)


setup(
    version=settings["version"],
    description=settings["description"],
    author=settings["author"],
    license_expression=settings["license"],
    python_requires=">=" + settings["min_python"],
    packages=find_packages(include=["fprl", "fprl.*"]),
    install_requires=lines("requirements"),
    extras_require={extra: lines(f"{extra}_requirements") for extra in ("dev", "mamba")},
    entry_points={"console_scripts": lines("console_scripts")},
    cmdclass={"build_py": BuildWithExperiments},
)
