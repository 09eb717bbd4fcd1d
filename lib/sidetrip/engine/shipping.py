"""The code and the packages that a cluster needs, as archives that are built once and cached."""

import hashlib
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from pathlib import Path

from sidetrip.engine.jars import cache_folder

PACKAGE = Path(__file__).parent.parent
EXECUTOR_PACKAGES = (
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "numba",
    "pydantic",
    "tzfpy",
    "opening-hours-py",
    "deltalake",
)
DRIVER_PACKAGES = ("lightgbm", "typer", "rich", "jinja2")
EXTRA_PACKAGES = {"tune": ("optuna", "tomli-w"), "novel": ("spacy", "en-core-web-lg")}
"""Of the driver. They are large, and so go only with a job that uses them."""
FROM_SPARK = ("pyspark", "py4j")
SHIPPED_SUFFIXES = (".py", ".toml", ".json")


def _cached(name: str, contents: Iterable[object], build: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256(repr(list(contents)).encode()).hexdigest()[:16]
    path = cache_folder() / "shipped" / digest / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{os.getpid()}.draft")
        build(draft)
        draft.replace(path)
    return path


def code() -> Path:
    sources = sorted(path for path in PACKAGE.rglob("*") if path.suffix in SHIPPED_SUFFIXES)

    def build(path: Path) -> None:
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
            for source in sources:
                archive.write(source, source.relative_to(PACKAGE.parent))

    return _cached("sidetrip.zip", ((source.name, source.read_bytes()) for source in sources), build)


def _with_requirements(names: Iterable[str]) -> list[Distribution]:
    """Those of these packages that are installed, and all that they require outside their extras."""
    found: dict[str, Distribution] = {}
    waiting = list(names)
    while waiting:
        try:
            package = distribution(waiting.pop())
        except PackageNotFoundError:
            continue
        if package.name not in (*found, *FROM_SPARK):
            found[package.name] = package
            waiting += [
                re.split(r"[^\w.-]", need)[0]
                for need in package.requires or ()
                if "extra" not in need.partition(";")[2]
            ]
    return [found[name] for name in sorted(found)]


def environment(with_driver: bool, extras: Iterable[str] = ()) -> Path:
    """Installed packages, native code included, to be put on the path of a Python of the same version.

    venv-pack does not serve: it takes only a virtual environment, and none with an editable install, as setup.sh makes.
    """
    of_driver = [*DRIVER_PACKAGES, *(name for extra in extras for name in EXTRA_PACKAGES[extra])]
    packages = _with_requirements([*EXECUTOR_PACKAGES, *(of_driver if with_driver else ())])

    def build(path: Path) -> None:
        with tarfile.open(path, "w", dereference=True) as archive:
            for file in (file for package in packages for file in package.files or ()):
                if ".." not in file.parts and os.path.isfile(file.locate()):
                    archive.add(str(file.locate()), str(file))

    return _cached("packages.tar", (package.read_text("RECORD") or package.version for package in packages), build)
