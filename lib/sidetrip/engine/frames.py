"""Between Arrow tables and DataFrames: small tables, Arrow UDFs, and passes that give several tables at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, GroupedData, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sidetrip.arrays import table_of

Named = tuple[str, pa.Table]
"""Some rows, and the name of the table that they belong to."""

CHUNK_BYTES = 24 << 20
BROADCAST_ROWS = 1_000_000


def frame(spark: SparkSession, rows: pa.Table) -> DataFrame:
    """A small table on the driver as a DataFrame of one partition."""
    return spark.createDataFrame(rows, from_arrow_schema(rows.schema)).coalesce(1)


def union(*frames: DataFrame) -> DataFrame:
    return reduce(lambda left, right: left.unionByName(right), frames)


def fetch(wanted: DataFrame, rows: DataFrame, keys: Sequence[str], most_wanted: int) -> DataFrame:
    """Join wide `rows` to narrow `wanted` keys. The way is stated: Spark cannot tell the size of a UDF's result."""
    if most_wanted <= BROADCAST_ROWS:
        return F.broadcast(wanted).join(rows, list(keys), "inner")
    return wanted.join(rows.hint("merge"), list(keys), "inner")


def chunks_of(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Spark's small batches in tables that are large enough for NumPy to pay."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= CHUNK_BYTES:
            yield pa.Table.from_batches(held).combine_chunks()
            held, size = [], 0
    if any(map(len, held)):
        yield pa.Table.from_batches(held).combine_chunks()


def map_chunks(
    rows: DataFrame, step: Callable[[Iterator[pa.Table]], Iterable[pa.Table]], schema: pa.Schema
) -> DataFrame:
    """`mapInArrow`, on the chunks of each partition."""

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in step(chunks_of(batches)):
            yield from table.to_batches()
        for _ in batches:  # Spark reuses a worker only if it has read all its input
            pass

    return rows.mapInArrow(run, from_arrow_schema(schema))


def _one_task_each(rows: DataFrame, key: str, groups: int) -> DataFrame:
    """Groups are numbered from 0. A stated count keeps Spark from merging tasks with few bytes and much work."""
    if hasattr(rows, "_jdf") and hasattr(rows, "repartitionById"):
        return rows.repartitionById(max(groups, 2), F.col(key))
    return rows.repartition(groups + 31, key)  # spare partitions make it unlikely that two groups hash to one


def map_groups(
    rows: DataFrame, key: str, groups: int, step: Callable[[pa.Table], pa.Table], schema: pa.Schema
) -> DataFrame:
    """A grouped Arrow UDF, with a task for each value of `key`."""

    def run(group):  # type: ignore[no-untyped-def]  # Spark would choose another calling form by the hints
        return step(group)

    return _one_task_each(rows, key, groups).groupBy(key).applyInArrow(run, from_arrow_schema(schema))


def _opened(structs: pa.ChunkedArray) -> pa.Table:
    return pa.Table.from_arrays(structs.flatten(), structs.type.names)


def map_cogroups(
    left: DataFrame,
    right: DataFrame,
    key: str,
    groups: int,
    step: Callable[[pa.Table, pa.Table], pa.Table],
    schema: pa.Schema,
) -> DataFrame:
    """A cogrouped Arrow UDF, with a task for each value of `key` that `left` has."""

    on_jvm = hasattr(left, "_jdf")

    def run(one, other):  # type: ignore[no-untyped-def]
        sides = (one, other) if on_jvm else (_opened(one["row"]), _opened(other["row"]))
        return step(*sides) if len(one) else schema.empty_table()

    def grouped(side: DataFrame) -> GroupedData:
        # Sail takes nulls only inside a struct. Spark confuses the sides' columns if they stem from one table.
        row = F.struct(*side.columns).cast(side.schema.toNullable()).alias("row")
        side = side.toDF(*side.columns) if on_jvm else side.select(key, row)
        return _one_task_each(side, key, groups).groupBy(key)

    one, other = grouped(left), grouped(right)
    return one.cogroup(other).applyInArrow(run, from_arrow_schema(schema))


@dataclass(frozen=True)
class Bundle:
    """Several tables in one DataFrame, since a UDF gives only one: a struct column each, one set in a row."""

    schemas: Mapping[str, pa.Schema]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: pa.struct(columns) for name, columns in self.schemas.items()})

    def rows(self, name: str, rows: pa.Table) -> pa.Table:
        columns = {field.name: pa.nulls(len(rows), field.type) for field in self.schema if field.name != name}
        return table_of(self.schema, **columns, **{name: table_of(self.schemas[name], rows).to_struct_array()})

    def of(self, parts: Iterable[Named]) -> pa.Table:
        tables = [self.rows(name, rows) for name, rows in parts if len(rows)]
        return pa.concat_tables(tables or [self.schema.empty_table()])


def member(bundled: DataFrame, name: str) -> DataFrame:
    """One table of a bundle."""
    return bundled.where(F.col(name).isNotNull()).select(f"{name}.*")


def stack(frames: Mapping[str, DataFrame], key: str) -> DataFrame:
    """Several DataFrames as one side of a cogroup: their common `key`, the name of a row's `table`, and all columns.

    Each column is named `table:column`, and is null in the other tables' rows.
    """
    fields = {f"{name}:{one.name}": one for name, rows in frames.items() for one in rows.drop(key).schema}

    def widened(table: str, rows: DataFrame) -> DataFrame:
        values = (
            (F.col(one.name) if name.startswith(f"{table}:") else F.lit(None).cast(one.dataType)).alias(name)
            for name, one in fields.items()
        )
        return rows.select(key, F.lit(table).alias("table"), *values)

    return union(*(widened(*named) for named in frames.items()))


def unstack(rows: pa.Table) -> dict[str, pa.Table]:
    """The reverse of `stack`, inside the UDF."""
    names: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name in rows.column_names[2:]:
        table, _, names[table][name] = name.partition(":")
    return {
        table: rows.select(own).rename_columns(own).filter(pc.equal(rows["table"], table))
        for table, own in names.items()
    }
