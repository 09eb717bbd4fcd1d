"""Read an output folder's tables without Spark."""

from typing import Any

import pyarrow.dataset as ds
from deltalake import DeltaTable
from deltalake.exceptions import TableNotFoundError
from pyarrow import fs

from sidetrip.columns import FORMAT_VERSION, STAMP
from sidetrip.engine.files import located
from sidetrip.errors import InputError


class NoTable(InputError):
    pass


def refuse_foreign(path: str, name: str, found: list[str]) -> None:
    if not set(STAMP.names) <= set(found):
        raise InputError(f"{path} is not a Sidetrip {name} table, and is left as it is: choose another folder")


def refuse_newer(path: str, version: int | None) -> None:
    if (version or 0) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}: upgrade Sidetrip"
        )


def dataset(folder: str, name: str) -> ds.Dataset:
    """A table of a format that this release reads."""
    path = f"{located(folder)}/{name}".replace("s3a://", "s3://", 1)
    try:
        table = DeltaTable(path)
    except TableNotFoundError:
        raise NoTable(f"{folder} has no {name} table: is it the --output of a run?") from None
    files, root = fs.FileSystem.from_uri(path) if "://" in path else (fs.LocalFileSystem(), path)
    rows = table.to_pyarrow_dataset(filesystem=fs.SubTreeFileSystem(root, files))
    refuse_foreign(path, name, rows.schema.names)
    newer = rows.head(1, ["format_version"], ds.field("format_version") > FORMAT_VERSION)
    refuse_newer(path, newer[0][0].as_py() if len(newer) else None)
    return rows


def read(folder: str, name: str, where: ds.Expression | None = None) -> list[dict[str, Any]]:
    return dataset(folder, name).to_table(filter=where).to_pylist()


def runs(folder: str) -> list[dict[str, Any]]:
    """Oldest first."""
    return sorted(read(folder, "runs"), key=lambda run: run["started"])


def current_run_id(folder: str) -> str | None:
    """The run whose lists are published."""
    try:
        first = dataset(folder, "recommendations").head(1, ["run_id"])
    except NoTable:
        return None
    return first[0][0].as_py() if len(first) else None


def list_of(folder: str, user: str) -> list[dict[str, Any]]:
    """One user's published list, in order."""
    rows = read(folder, "recommendations", ds.field("user_id") == user)
    if not rows:
        raise InputError(f"{folder} has no list for the user {user!r}")
    return sorted(rows, key=lambda row: row["rank"])
