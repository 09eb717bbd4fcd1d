"""How the commands that only read reach a folder: on the local disk, on S3 directly, or by Spark's connectors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import pyarrow as pa
from pyarrow import fs

from sidetrip.engine.files import BasicFiles, File, LocalFiles, is_remote, located

if TYPE_CHECKING:
    from sidetrip.engine.hadoop import HadoopFiles

DIRECT = "s3://"
"""Arrow reads these URLs itself, with the credentials of the AWS tools, and so needs no Java."""


def _needs_spark(path: str) -> bool:
    return is_remote(path) and not path.startswith(DIRECT)


@contextmanager
def reachable(folder: str) -> Iterator[None]:
    """Within, `ways_to` serves this folder."""
    if not _needs_spark(path := located(folder)):
        yield
        return
    from sidetrip.engine.session import Engine

    with Engine(paths=[path]) as engine:
        engine.files(path)
        yield


def ways_to(folder: str) -> tuple[BasicFiles, fs.FileSystem]:
    """One for files by their whole paths, and one for Arrow, by their paths within the folder."""
    if _needs_spark(folder):
        from pyspark.sql import SparkSession

        from sidetrip.engine.hadoop import HadoopFiles

        files = HadoopFiles(SparkSession.active())
        return files, fs.PyFileSystem(_ThroughSpark(files, folder))
    if is_remote(folder):
        store, root = fs.FileSystem.from_uri(folder)
        return _DirectFiles(store), fs.SubTreeFileSystem(root, store)
    return LocalFiles(), fs.SubTreeFileSystem(folder, fs.LocalFileSystem())


class _DirectFiles:
    def __init__(self, store: fs.FileSystem) -> None:
        self._store = store

    def under(self, path: str, literal: bool = False) -> list[File] | None:
        found = self._store.get_file_info(fs.FileSelector(path.removeprefix(DIRECT), True, True))
        found = found or self._store.get_file_info([path.removeprefix(DIRECT)])
        return sorted(File(DIRECT + one.path, one.size, one.mtime_ns / 1e9) for one in found if one.is_file) or None

    def read(self, path: str, limit: int, start: int = 0) -> bytes:
        with self._store.open_input_file(path.removeprefix(DIRECT)) as file:
            return file.read_at(limit, start)

    def write(self, path: str, data: bytes) -> None:
        with self._store.open_output_stream(path.removeprefix(DIRECT)) as file:
            file.write(data)


class _ThroughSpark(fs.FileSystemHandler):
    """As much of a file system as Arrow needs to read Parquet files whose names it is given."""

    def __init__(self, files: "HadoopFiles", folder: str) -> None:
        self._files, self._folder = files, folder

    def get_type_name(self) -> str:
        return "spark"

    def normalize_path(self, path: str) -> str:
        return path

    def open_input_file(self, path: str) -> pa.NativeFile:
        return pa.PythonFile(self._files.open(f"{self._folder}/{path}"), "r")

    def _unneeded(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError

    get_file_info = get_file_info_selector = open_input_stream = open_output_stream = open_append_stream = _unneeded
    create_dir = delete_dir = delete_dir_contents = delete_root_dir_contents = _unneeded
    delete_file = move = copy_file = _unneeded
