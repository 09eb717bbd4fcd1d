"""A Delta table's log, read without Spark; and the commit that mends a table which shuts other readers out."""

import json
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deltalake import DeltaTable

from sidetrip.engine.files import BasicFiles, File, is_remote
from sidetrip.errors import SidetripError

Action = dict[str, Any]

LOG_FILE = re.compile(r".*/_delta_log/(\d{20})\.(json|crc|checkpoint\.parquet)")
COLLATION = " collate UTF8_BINARY"
"""What a Spark Connect server adds to the type of a plain string."""
VECTORS = "deletionVectors"
VECTOR_FILE = re.compile(r".*/deletion_vector_[^/]*\.bin")
PLAIN_PROTOCOL = {"minReaderVersion": 1, "minWriterVersion": 2}
PLAIN_FEATURES = {"appendOnly", "invariants"}


class Log:
    """As it was when this object was made."""

    def __init__(self, files: BasicFiles, path: str) -> None:
        self._files, self.path = files, path
        self._found: dict[str, dict[int, File]] = {"json": {}, "crc": {}, "checkpoint.parquet": {}}
        for file in files.under(f"{path}/_delta_log", literal=True) or ():
            if match := LOG_FILE.fullmatch(file.path):
                self._found[match[2]][int(match[1])] = file
        self.commits = self._found["json"]
        self.version = max(self.commits, default=None)

    def _read(self, file: File) -> bytes:
        return self._files.read(file.path, file.size)

    def actions(self, version: int, kind: str) -> list[Action]:
        entries = map(json.loads, self._read(self.commits[version]).splitlines())
        return [entry[kind] for entry in entries if kind in entry]

    def committed(self, version: int) -> float:
        """When, in milliseconds."""
        stated = (info["timestamp"] for info in self.actions(version, "commitInfo"))
        return next(stated, 1000 * self.commits[version].modified)

    def _definition(self, version: int) -> dict[str, Action]:
        """The `metaData` and `protocol` at a version. The checksum file beside a commit repeats both."""
        found: dict[str, Action] = {}
        while len(found) < 2 and version in self.commits:
            if (checksum := self._found["crc"].get(version)) and checksum.size:
                state = json.loads(self._read(checksum))
                return {"metaData": state["metadata"], "protocol": state["protocol"]} | found
            found = {kind: one for kind in ("metaData", "protocol") for one in self.actions(version, kind)} | found
            version -= 1
        return found

    def columns(self, version: int) -> list[str]:
        return [field["name"] for field in json.loads(self._definition(version)["metaData"]["schemaString"])["fields"]]

    def hides_rows(self, version: int) -> bool:
        """Whether deletion vectors may be in use, as after a DELETE by hand, and not only allowed."""
        if VECTORS not in self._definition(version).get("protocol", {}).get("readerFeatures", ()):
            return False
        return any(VECTOR_FILE.fullmatch(file.path) for file in self._files.under(self.path, literal=True) or ())

    def mending(self, version: int) -> bytes | None:
        """A commit to follow a version, which drops collations and deletion vectors; None if it has neither.

        Delta's own DROP FEATURE leaves a writer feature in their place, which shuts out Sail and `deltalake`.
        """
        if len(definition := self._definition(version)) < 2:
            return None
        metadata, protocol = definition["metaData"], definition["protocol"]
        if COLLATION not in metadata["schemaString"] and VECTORS not in protocol.get("readerFeatures", ()):
            return None
        now = int(1000 * time.time())
        info = {"timestamp": now, "operation": "MEND", "operationParameters": {}, "engineInfo": "Sidetrip"}
        if "inCommitTimestamp" in protocol.get("writerFeatures", ()):
            info["inCommitTimestamp"] = now
        mended = metadata | {
            "schemaString": metadata["schemaString"].replace(COLLATION, ""),
            "configuration": metadata["configuration"] | {"delta.enableDeletionVectors": "false"},
        }
        actions = {"commitInfo": info, "metaData": mended, "protocol": _without_vectors(protocol)}
        return "".join(f"{json.dumps({kind: action})}\n" for kind, action in actions.items()).encode()

    def commit_path(self, version: int) -> str:
        return f"{self.path}/_delta_log/{version:020}.json"

    @contextmanager
    def opened(self, version: int) -> Iterator[DeltaTable]:
        """For its schema and the names of its files. A log that `deltalake` cannot reach or read is copied first."""
        mending = self.mending(version)
        if not (mending or is_remote(self.path)):
            yield DeltaTable(self.path, version)
            return
        if self.hides_rows(version):
            raise SidetripError(f"{self.path} has rows that deletion vectors hide: the next `run` on Spark mends it")
        checkpoints = self._found["checkpoint.parquet"]
        start = max((number for number in checkpoints if number <= version), default=0)
        needed = [file for number, file in self.commits.items() if start <= number <= version]
        with tempfile.TemporaryDirectory() as copy:
            (log := Path(copy, "_delta_log")).mkdir()
            for file in filter(None, [checkpoints.get(start), *needed]):
                (log / file.path.rpartition("/")[2]).write_bytes(self._read(file))
            if mending:
                (log / Path(self.commit_path(version + 1)).name).write_bytes(mending)
            yield DeltaTable(copy)


def _without_vectors(protocol: Action) -> Action:
    if VECTORS not in protocol.get("readerFeatures", ()):
        return protocol
    readers, writers = (sorted(set(protocol[side]) - {VECTORS}) for side in ("readerFeatures", "writerFeatures"))
    if set(writers) <= PLAIN_FEATURES:
        return PLAIN_PROTOCOL
    of_readers = {"readerFeatures": readers} if readers else {"minReaderVersion": 1}
    return {"minReaderVersion": 3, "minWriterVersion": 7, "writerFeatures": writers} | of_readers
