"""The few things the driver does with files, on the local disk or on any file system that Spark reaches."""

import glob
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from py4j.protocol import Py4JJavaError

from sidetrip.errors import InputError

TABLE_PREFIX = "table:"


class File(NamedTuple):
    path: str
    size: int
    modified: float


class Files(Protocol):
    def under(self, path: str, literal: bool = False) -> list[File] | None:
        """The files at a path or glob, or below it, in path order; None if nothing is there."""

    def names_in(self, folder: str) -> list[str]:
        """The names of the files and folders that lie directly in a folder, if it is there."""

    def make_private(self, folder: str) -> None:
        """Create a folder that only its owner can enter. An object store has its own access rules instead."""

    def read(self, path: str, limit: int, start: int = 0) -> bytes: ...

    def write(self, path: str, data: bytes) -> None: ...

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
        return os.path.abspath(os.path.expanduser(unquote(urlsplit(path).path) if path.startswith("file:") else path))
    if re.match(r"\w+://[^/@]*:[^@]*@", path) or re.search(r"\?\S*=", path):
        raise InputError("a path holds a credential, which would reach logs: pass it in the engine's own settings")
    return path.rstrip("/")


class LocalFiles:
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


class HadoopFiles:
    """Spark's own connectors and credentials, through the driver's JVM."""

    def __init__(self, spark: Any) -> None:
        self._spark = spark

    def _open(self, path: str) -> tuple[Any, Any]:
        location = self._spark._jvm.org.apache.hadoop.fs.Path(path)
        return location.getFileSystem(self._spark._jsparkSession.sessionState().newHadoopConf()), location

    def under(self, path: str, literal: bool = False) -> list[File] | None:
        system, location = self._open(path)
        roots = [system.getFileStatus(location)] if system.exists(location) else []
        if not (roots or literal):
            roots = list(system.globStatus(location) or ())
        files = []
        for root in roots:
            listing = system.listFiles(root.getPath(), True)
            while listing.hasNext():
                status = listing.next()
                files.append(File(status.getPath().toString(), status.getLen(), status.getModificationTime() / 1000))
        return sorted(files) if roots else None

    def names_in(self, folder: str) -> list[str]:
        system, location = self._open(folder)
        return [status.getPath().getName() for status in system.listStatus(location)] if system.exists(location) else []

    def make_private(self, folder: str) -> None:
        system, location = self._open(folder)
        system.mkdirs(location, self._spark._jvm.org.apache.hadoop.fs.permission.FsPermission("700"))

    def read(self, path: str, limit: int, start: int = 0) -> bytes:
        system, location = self._open(path)
        if not system.exists(location):
            raise FileNotFoundError(path)
        stream = system.open(location)
        try:
            stream.seek(start)
            return bytes(stream.readNBytes(limit))
        finally:
            stream.close()

    def write(self, path: str, data: bytes) -> None:
        system, location = self._open(path)
        stream = system.create(location, True)
        try:
            stream.write(data)
        finally:
            stream.close()

    def remove(self, path: str) -> None:
        system, location = self._open(path)
        system.delete(location, True)

    def prune(self, folder: str) -> None:
        system, location = self._open(folder)
        with suppress(Py4JJavaError):
            system.delete(location, False)


def refuse_to_replace(files: Files, path: str, mark: str) -> None:
    """A file may be written again only if it starts with the mark of the command that writes it."""
    if files.under(path, literal=True) and mark.encode() not in files.read(path, 1000):
        raise InputError(f"{path} was not written by Sidetrip, and is left as it is: move it away")
