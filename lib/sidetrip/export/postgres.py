"""An export as a table in Postgres, whose rows are replaced in one transaction.

They are deleted and copied in again. Swapping in a new table would leave views and grants with the old one, and
TRUNCATE would block readers, or show them an empty table if their snapshot is older.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.errors import InputError, SidetripError
from sidetrip.export.layouts import LAYOUTS

Cursor = Any

# libpq quotes a URL that it cannot parse, and takes part of a password with a bare @ or / for the host, which it quotes
# too. So it gets only URLs that have one reading.
HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d*)?"
PARAMETER = r"\w+=[^&=@]*"
URL = re.compile(
    rf"postgres(?:ql)?://(?:[^:@/?]*(?::[^@/]*)?@)?(?P<database>{HOST}(?:,{HOST})*(?:/[^?@]*)?)"
    rf"(?:\?{PARAMETER}(?:&{PARAMETER})*)?"
)
BADLY_ENCODED = re.compile(r"\s|%00|%(?![0-9a-fA-F]{2})")
NAME_BYTES = 63
MARK = "Sidetrip export of {table}"
TYPES = {
    pa.string(): "text",
    pa.bool_(): "boolean",
    pa.int16(): "smallint",
    pa.int32(): "integer",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.date32(): "date",
    pa.timestamp("us", "UTC"): "timestamp with time zone",
}


def _quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def _sql_type(arrow: pa.DataType) -> str:
    return f"{_sql_type(arrow.value_type)}[]" if pa.types.is_list(arrow) else TYPES[arrow]


def _without_nul(rows: pa.Table) -> pa.Table:
    """Postgres refuses NUL in text, and one odd name must not stop every night's export."""
    columns = [
        pc.replace_substring(values, "\0", "\N{REPLACEMENT CHARACTER}") if values.type == pa.string() else values
        for values in rows.columns
    ]
    return pa.table(columns, rows.column_names)


def _query(cursor: Cursor, sql: str, *parameters: str) -> list[tuple[Any, ...]]:
    cursor.execute(sql, parameters or None)
    return cursor.fetchall()


class PostgresTable:
    def __init__(self, url: str, name: str) -> None:
        parsed = URL.fullmatch(url)
        if not parsed or BADLY_ENCODED.search(url):
            raise InputError(
                "--to is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE: percent-encode any"
                " @, /, %, &, = or space within a part, or give the password in PGPASSWORD"
            )
        parts = name.split(".")
        if len(parts) > 2 or not all(0 < len(part.encode()) <= NAME_BYTES for part in parts):
            raise InputError(f"--into takes NAME or SCHEMA.NAME, each of 1 to {NAME_BYTES} bytes")
        self._url, self._database = url, parsed["database"]
        self._schema, _, self._name = name.rpartition(".")

    def __str__(self) -> str:
        return f"the table {'.'.join(filter(None, (self._schema, self._name)))} at postgresql://{self._database}"

    @property
    def _identifier(self) -> str:
        return _quoted(self._schema, self._name)

    def write(self, table: str, schema: pa.Schema, partitions: Iterable[pa.Table], replace: bool) -> None:
        columns = {field.name: _sql_type(field.type) for field in schema}
        with self._connect() as cursor:
            # ADD COLUMN shuts readers out until the commit, so it does not share a transaction with the rows.
            with self._transaction(cursor):
                if self._is_reusable(cursor, table, columns, replace):
                    self._add_columns(cursor, columns)
            with self._transaction(cursor):
                reusable = self._is_reusable(cursor, table, columns, replace)
                if reusable:
                    cursor.execute(f"DELETE FROM {self._identifier}")
                else:
                    self._create(cursor, table, columns, replace)
                for rows in partitions:
                    cursor.adbc_ingest(self._name, _without_nul(rows), "append", db_schema_name=self._schema)
                if not reusable:
                    key = ", ".join(map(_quoted, LAYOUTS[table].key))
                    cursor.execute(f"ALTER TABLE {self._identifier} ADD PRIMARY KEY ({key})")
                cursor.execute(f"ANALYZE {self._identifier}")

    @contextmanager
    def _connect(self) -> Iterator[Cursor]:
        try:
            from adbc_driver_postgresql import dbapi
        except ImportError:
            raise InputError("an export to Postgres needs the `postgres` extra: pip install '.[postgres]'") from None
        try:
            with dbapi.connect(self._url) as connection, connection.cursor() as cursor:
                cursor.execute("SET client_encoding TO 'UTF8'")
                # An export that waited for another must see the rows that it has to delete.
                cursor.execute("SET default_transaction_isolation TO 'read committed'")
                self._schema = self._schema or _query(cursor, "SELECT coalesce(current_schema()::text, 'public')")[0][0]
                connection.commit()
                yield cursor
        except dbapi.Error as error:
            raise SidetripError(f"cannot export to {self}: {' '.join(str(error).split())}") from None

    @contextmanager
    def _transaction(self, cursor: Cursor) -> Iterator[None]:
        """Exports to one table take turns. On an error, closing the connection rolls back."""
        _query(cursor, "SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))", f"sidetrip {self._identifier}")
        yield
        cursor.connection.commit()

    def _columns(self, cursor: Cursor) -> dict[str, str]:
        sql = (
            "SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute"
            " WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped"
        )
        return dict(_query(cursor, sql, self._identifier))

    def _is_reusable(self, cursor: Cursor, table: str, columns: dict[str, str], replace: bool) -> bool:
        """Whether an earlier export is there to take these rows. Refuses anything else, unless told to replace it."""
        sql = "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass($1)"
        comments = _query(cursor, sql, self._identifier)
        if not comments:
            return False
        stored = self._columns(cursor)
        retyped = [name for name in columns if stored.get(name, columns[name]) != columns[name]]
        if MARK.format(table=table) not in (comments[0][0] or ""):
            fault = f"is not an earlier export of {table}"
        elif retyped:
            fault = f"has {retyped[0]} as {stored[retyped[0]]} and not as {columns[retyped[0]]}"
        else:
            return True
        if not replace:
            raise InputError(f"{self} {fault}, and is left as it is: name another with --into, or add --replace")
        return False

    def _add_columns(self, cursor: Cursor, columns: dict[str, str]) -> None:
        stored = self._columns(cursor)
        for name, sql_type in columns.items():
            if name not in stored:
                cursor.execute(f"ALTER TABLE {self._identifier} ADD COLUMN {_quoted(name)} {sql_type}")

    def _create(self, cursor: Cursor, table: str, columns: dict[str, str], replace: bool) -> None:
        if replace and self._columns(cursor):
            cursor.execute(f"DROP TABLE {self._identifier}")
        definitions = ", ".join(f"{_quoted(name)} {sql_type}" for name, sql_type in columns.items())
        cursor.execute(f"CREATE TABLE {self._identifier} ({definitions})")
        cursor.execute(f"COMMENT ON TABLE {self._identifier} IS '{MARK.format(table=table)}'")
