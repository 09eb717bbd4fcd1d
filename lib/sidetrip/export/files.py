"""An export as a local file, which takes the earlier one's place in one rename."""

import fcntl
import glob
import os
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from sidetrip.errors import InputError
from sidetrip.export import csv, jsonl, parquet

FORMATS = {".jsonl": jsonl, ".csv": csv, ".parquet": parquet}
DRAFT = ".{name}.{id}.sidetrip-draft"


class ExportFile:
    def __init__(self, path: Path) -> None:
        self._name, self._format = str(path), FORMATS[path.suffix.lower()]
        self._path = path.expanduser().resolve()

    def __str__(self) -> str:
        return self._name

    def write(self, table: str, schema: pa.Schema, partitions: Iterable[pa.Table], replace: bool) -> None:
        if self._path.exists():
            if not self._path.is_file():
                raise InputError(f"{self} is not a file, and is left as it is: choose another name")
            if self._path.stat().st_size and not (replace or self._format.is_export(self._path)):
                raise InputError(
                    f"{self} is not an earlier export, and is left as it is: choose another name, or add --replace"
                )
        self._remove_dead_drafts()
        with self._draft() as file:
            self._format.write(file, table, schema, partitions)

    def _remove_dead_drafts(self) -> None:
        """A killed export leaves its draft, which is personal data. A live one holds a lock on it."""
        for draft in self._path.parent.glob(DRAFT.format(name=glob.escape(self._path.name), id="*")):
            with suppress(OSError), draft.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                draft.unlink()

    @contextmanager
    def _draft(self) -> Iterator[BinaryIO]:
        draft = self._path.with_name(DRAFT.format(name=self._path.name, id=uuid.uuid4().hex[:8]))
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            file = draft.open("xb")
        except OSError as error:
            raise InputError(f"cannot write to {self}: {error.strerror}") from None
        try:
            with file:
                fcntl.flock(file, fcntl.LOCK_EX)
                self._copy_access(draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
                draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)

    def _copy_access(self, draft: Path) -> None:
        """Whoever could read the earlier export can read the new one."""
        if self._path.exists():
            earlier = self._path.stat()
            draft.chmod(stat.S_IMODE(earlier.st_mode))
            with suppress(PermissionError):
                os.chown(draft, -1, earlier.st_gid)
                os.chown(draft, earlier.st_uid, -1)
