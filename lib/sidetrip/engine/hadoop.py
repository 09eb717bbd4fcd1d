"""Files at a URL, by Spark's own connectors and credentials, through the driver's JVM."""

import io
from contextlib import suppress
from typing import Any

from py4j.protocol import Py4JJavaError

from sidetrip.engine.files import File

WHOLE_WRITES = "fs.capability.outputstream.abortable"
"""Of a store on which a file appears only once it is closed."""


class HadoopFiles:
    def __init__(self, spark: Any) -> None:
        self._hadoop = spark._jvm.org.apache.hadoop.fs
        self._settings = spark._jsparkSession.sessionState().newHadoopConf()
        rename = getattr(self._hadoop, "Options$Rename")
        self._overwrite = spark.sparkContext._gateway.new_array(rename, 1)
        self._overwrite[0] = rename.OVERWRITE

    def _open(self, path: str) -> tuple[Any, Any]:
        location = self._hadoop.Path(path)
        return location.getFileSystem(self._settings), location

    def qualified(self, path: str) -> str:
        system, location = self._open(path)
        return system.makeQualified(location).toString()

    def under(self, path: str, literal: bool = False) -> list[File] | None:
        system, location = self._open(path)
        roots = [location] if system.exists(location) else []
        if not (roots or literal):
            roots = [status.getPath() for status in system.globStatus(location) or ()]
        files = []
        for root in roots:
            try:
                listing = system.listFiles(root, True)
                while listing.hasNext():
                    file = listing.next()
                    files.append(File(file.getPath().toString(), file.getLen(), file.getModificationTime() / 1000))
            except Py4JJavaError:
                if system.exists(root):  # otherwise another job has just cleared its scratch folder
                    raise
        return sorted(files) if roots else None

    def names_in(self, folder: str) -> list[str]:
        system, location = self._open(folder)
        return [status.getPath().getName() for status in system.listStatus(location)] if system.exists(location) else []

    def make_private(self, folder: str) -> None:
        system, location = self._open(folder)
        system.mkdirs(location, self._hadoop.permission.FsPermission("700"))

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

    def open(self, path: str) -> io.RawIOBase:
        system, location = self._open(path)
        if not system.exists(location):
            raise FileNotFoundError(path)
        return _Ranges(self, path, system.getFileStatus(location).getLen())

    def write(self, path: str, data: bytes) -> None:
        system, location = self._open(path)
        is_whole = not data or system.hasPathCapability(location, WHOLE_WRITES)
        target = location if is_whole else location.suffix(".draft")
        stream = system.create(target, True)
        try:
            stream.write(data)
        finally:
            stream.close()
        if not is_whole:
            self._hadoop.FileUtil.rename(system, target, location, self._overwrite)

    def remove(self, path: str) -> None:
        system, location = self._open(path)
        system.delete(location, True)

    def prune(self, folder: str) -> None:
        system, location = self._open(folder)
        with suppress(Py4JJavaError):
            system.delete(location, False)


class _Ranges(io.RawIOBase):
    """A file that is fetched a range at a time, so that reading one column does not copy the others."""

    def __init__(self, files: HadoopFiles, path: str, size: int) -> None:
        self._files, self._path, self._size, self._position = files, path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._position
        data = self._files.read(self._path, left if size < 0 else size, self._position) if left > 0 else b""
        self._position += len(data)
        return data
