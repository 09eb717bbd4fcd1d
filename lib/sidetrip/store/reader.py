"""Read an output folder's tables with Arrow. Spark is needed only for its connectors, to reach a URL."""

from contextlib import suppress
from typing import Any

import pyarrow.dataset as ds
from deltalake.exceptions import DeltaError

from sidetrip.columns import FORMAT_VERSION, STAMP
from sidetrip.engine.delta_log import Log
from sidetrip.engine.files import located
from sidetrip.engine.reaching import ways_to
from sidetrip.errors import InputError, SidetripError
from sidetrip.store.scanning import batches, matching

Row = dict[str, Any]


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


class _Table:
    """The versions that a table had when this object was made."""

    def __init__(self, folder: str, name: str) -> None:
        self._name, self._path = name, f"{located(folder)}/{name}"
        files, self._for_arrow = ways_to(self._path)
        self.log = Log(files, self._path)
        if self.log.version is None:
            raise NoTable(f"{folder} has no {name} table: is it the --output of a run?")
        self.latest = self.log.version

    def rows(self, version: int | None = None) -> ds.Dataset:
        with self.log.opened(self.latest if version is None else version) as table:
            rows = table.to_pyarrow_dataset(filesystem=self._for_arrow)
        refuse_foreign(self._path, self._name, rows.schema.names)
        newer = rows.head(1, ["format_version"], ds.field("format_version") > FORMAT_VERSION)
        refuse_newer(self._path, newer[0][0].as_py() if len(newer) else None)
        return rows


def _run_id(rows: ds.Dataset) -> str | None:
    """Of a table that holds one run; None if it is empty."""
    return next((batch[0][0].as_py() for batch in batches(rows, ["run_id"])), None)


def dataset(folder: str, name: str) -> ds.Dataset:
    """The latest version of a table, if it is of a format that this release reads."""
    return _Table(folder, name).rows()


def read(folder: str, name: str, where: ds.Expression | None = None) -> list[Row]:
    return dataset(folder, name).to_table(filter=where).to_pylist()


def runs(folder: str) -> list[Row]:
    """Oldest first."""
    return sorted(read(folder, "runs"), key=lambda run: run["started"])


def current_run_id(folder: str) -> str | None:
    """The run whose lists are published."""
    try:
        return _run_id(dataset(folder, "recommendations"))
    except NoTable:
        return None


class PublishedRun:
    """The tables of the run that is published now. They stay that run's, whatever is written meanwhile."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        lists = _Table(folder, "recommendations")
        self._published = lists.log.committed(lists.latest)
        self._tables = {"recommendations": lists.rows()}
        self.id = _run_id(self._tables["recommendations"])

    def table(self, name: str) -> ds.Dataset:
        """One of the tables that each run overwrites. It is empty if only other runs have made it."""
        if name not in self._tables:
            try:
                self._tables[name] = self._find(name)
            except NoTable:
                raise NoTable(f"{self.folder} has no {name} table: the published run did not make one") from None
            except (FileNotFoundError, DeltaError) as error:
                raise SidetripError(f"the {name} table of run {self.id} can no longer be read: {error}") from error
        return self._tables[name]

    def _find(self, name: str) -> ds.Dataset:
        """A run writes `recommendations` last, so a live or killed one may have overwritten this table already."""
        table = _Table(self.folder, name)
        version = table.latest
        while True:
            rows = table.rows(version)
            run_id = _run_id(rows)
            if run_id == self.id:
                return rows
            # Looking behind a table that the publication left empty would bring back erased and excluded users.
            left_empty = run_id is None and table.log.committed(version) <= self._published
            if left_empty or self.id is None or version - 1 not in table.log.commits:
                return ds.FileSystemDataset([], rows.schema, rows.format, rows.filesystem)
            version -= 1

    def _ranked(self, name: str, where: ds.Expression) -> list[Row]:
        return matching(self.table(name), where).sort_by("rank").to_pylist()

    def list_of(self, user: str) -> list[Row]:
        rows = self._ranked("recommendations", ds.field("user_id") == user)
        if not rows:
            raise InputError(f"{self.folder} has no list for the user {user!r}{self._why_no_list(user)}")
        return rows

    def _why_no_list(self, user: str) -> str:
        with suppress(NoTable):
            if hidden := self._ranked("hidden_lists", ds.field("user_id") == user):
                return f": they are in the hidden variant {hidden[0]['variant']!r}, a control group that is shown none"
        return ""

    def shelf_names(self) -> list[str]:
        try:
            shelves = batches(self.table("shelves"), ["shelf"])
        except NoTable:
            return []
        return sorted({name for batch in shelves for name in batch["shelf"].unique().to_pylist()})

    def shelf_of(self, user: str, shelf: str) -> list[Row]:
        with suppress(NoTable):
            if rows := self._ranked("shelves", (ds.field("user_id") == user) & (ds.field("shelf") == shelf)):
                return rows
        names = self.shelf_names()
        if not names:
            raise InputError(f"the published run of {self.folder} has no shelves: a config adds one as [shelves.NAME]")
        if shelf not in names:
            raise InputError(f"{self.folder} has no shelf {shelf!r}; its shelves are {', '.join(names)}")
        self.list_of(user)  # refuses an unknown user as such
        raise InputError(f"no place fits the shelf {shelf!r} for the user {user!r}")

    def _pois(self, ids: list[str]) -> dict[str, Row]:
        rows = matching(self.table("pois"), ds.field("poi_id").isin(ids))
        return {row["poi_id"]: row for row in rows.to_pylist()}

    def poi(self, poi_id: str) -> Row:
        """A row of `pois`, with its `similar` places in order, each with its name, category and kind."""
        try:
            similar = self._ranked("similar", ds.field("poi_id") == poi_id)
        except NoTable:
            similar = []
        pois = self._pois([poi_id, *(row["similar_id"] for row in similar)])
        if poi_id not in pois:
            raise InputError(f"{self.folder} has no POI {poi_id!r} among those that may be recommended")
        labels = [name for name in ("name", "category", "kind") if name in pois[poi_id]]
        for row in similar:
            row |= {name: pois.get(row["similar_id"], {}).get(name) for name in labels}
        return pois[poi_id] | {"similar": similar}


def list_of(folder: str, user: str) -> list[Row]:
    """One user's published list, in order."""
    return PublishedRun(folder).list_of(user)
