"""Local inputs that travel with a job whose driver runs in the cluster, under the paths that they have at home."""

import io
import json
import os
import tarfile
from collections.abc import Iterable
from pathlib import Path

FOLDER = "sidetrip-inputs"
"""Where Spark unpacks them, in the driver's working folder."""
ORIGIN = "origin.json"
COPIES = f"{FOLDER}/root"
MAX_BYTES = 32 << 20
"""Of one input."""


def pack(files: Iterable[str], archive: Path) -> None:
    origin = json.dumps({"folder": os.getcwd(), "home": str(Path.home())}).encode()
    with tarfile.open(archive, "w", dereference=True) as packed:
        entry = tarfile.TarInfo(ORIGIN)
        entry.size = len(origin)
        packed.addfile(entry, io.BytesIO(origin))
        for file in sorted(set(files)):
            packed.add(file, os.path.relpath(COPIES + file, FOLDER))


def has_arrived() -> bool:
    return os.path.isfile(f"{FOLDER}/{ORIGIN}")


def absolute(path: str) -> str:
    """As the shell that submitted the job would read it."""
    if not has_arrived():
        return os.path.abspath(os.path.expanduser(path))
    origin = json.loads(Path(FOLDER, ORIGIN).read_bytes())
    from_home = origin["home"] + path[1:] if path.startswith("~/") else path
    return os.path.normpath(os.path.join(origin["folder"], from_home))
