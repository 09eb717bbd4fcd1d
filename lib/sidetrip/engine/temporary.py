"""Temporary folders for personal data. Each is its owner's alone, and a later job removes those of killed jobs."""

import atexit
import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

PREFIX = "sidetrip-"
LOCK = "sidetrip.lock"


def private_folder() -> str:
    """Not a `TemporaryDirectory`: it is kept until the process ends, for DataFrames that outlive their maker."""
    folder = tempfile.mkdtemp(prefix=PREFIX)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    lock, draft = tempfile.mkstemp(dir=folder)
    fcntl.flock(lock, fcntl.LOCK_EX)
    os.rename(draft, Path(folder, LOCK))  # so that a sweep never finds it unlocked
    atexit.register(os.close, lock)
    return folder


def sweep() -> None:
    """Remove this user's folders whose lock no process holds. A folder without the lock file is someone else's."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):
            if folder.is_symlink() or folder.stat().st_uid != os.getuid():
                continue
            with (folder / LOCK).open("r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
