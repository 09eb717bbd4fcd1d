"""The few things the driver does with files, on the local disk or on any file system that Spark reaches."""

import glob
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from sidetrip.engine import parcel
from sidetrip.errors import InputError

TABLE_PREFIX = "table:"


class File(NamedTuple):
    path: str
    size: int
    modified: float


class BasicFiles(Protocol):
    """As much as the commands need that start no job."""

    def under(self, path: str, literal: bool = False) -> list[File] | None:
        """The files at a path or glob, or below it, in path order; None if nothing is there."""

    def read(self, path: str, limit: int, start: int = 0) -> bytes: ...

    def write(self, path: str, data: bytes) -> None:
        """All of it or none, even if the job is killed."""


class Files(BasicFiles, Protocol):
    def qualified(self, path: str) -> str:
        """A path as listings spell it: `hdfs:///data` gains its host."""

    def names_in(self, folder: str) -> list[str]:
        """The names of the files and folders that lie directly in a folder, if it is there."""

    def make_private(self, folder: str) -> None:
        """Create a folder that only its owner can enter. An object store has its own access rules instead."""

    def remove(self, path: str) -> None:
        """Remove a file or a folder, if it is there."""

    def prune(self, folder: str) -> None:
        """Remove a folder if it is empty."""


def is_remote(path: str) -> bool:
    return re.match(r"(?!file:)\w{2,}:/", path) is not None


def located(path: str) -> str:
    """A local path made absolute, or a URL or the name of a catalog table as it is."""
    if path.startswith(TABLE_PREFIX):
        return path
    if not is_remote(path):
        return parcel.absolute(unquote(urlsplit(path).path) if path.startswith("file:") else path)
    if re.match(r"\w+://[^/@]*:[^@]*@", path) or re.search(r"\?\S*=", path):
        raise InputError("a path holds a credential, which would reach logs: pass it in the engine's own settings")
    return path.rstrip("/")


class LocalFiles:
    def qualified(self, path: str) -> str:
        return path

    def under(self, path: str, literal: bool = False) -> list[File] | None:
        roots = [path] if os.path.exists(path) else [] if literal else glob.glob(path, recursive=True)
        paths = {root for root in roots if not os.path.isdir(root)}
        for root in roots:
            walk = os.walk(root, followlinks=True)
            paths.update(os.path.join(folder, name) for folder, _, names in walk for name in names)
        files = []
        for name in sorted(paths):
            try:
                status = os.stat(name)
            except FileNotFoundError:  # another run is clearing its scratch folder
                continue
            files.append(File(name, status.st_size, status.st_mtime))
        return files if roots else None

    def names_in(self, folder: str) -> list[str]:
        try:
            return os.listdir(folder)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def make_private(self, folder: str) -> None:
        os.makedirs(folder, 0o700, exist_ok=True)

    def read(self, path: str, limit: int, start: int = 0) -> bytes:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(limit)

    def write(self, path: str, data: bytes) -> None:
        draft = Path(f"{path}.draft")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)

    def remove(self, path: str) -> None:
        if os.path.isdir(path):
            shutil.rmtree(path, ignore_errors=True)
        else:
            Path(path).unlink(missing_ok=True)

    def prune(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(folder)


class ParcelFiles(LocalFiles):
    """The copies of local inputs that came with the job."""

    def under(self, path: str, literal: bool = False) -> list[File] | None:
        copies = super().under(parcel.COPIES + path, literal)
        return copies and [file._replace(path=file.path.removeprefix(parcel.COPIES)) for file in copies]

    def read(self, path: str, limit: int, start: int = 0) -> bytes:
        return super().read(parcel.COPIES + path, limit, start)


def refuse_to_replace(files: BasicFiles, path: str, mark: str) -> None:
    """A file may be written again only if it starts with the mark of the command that writes it."""
    if files.under(path, literal=True) and mark.encode() not in files.read(path, 1000):
        raise InputError(f"{path} was not written by Sidetrip, and is left as it is: move it away")
