"""The one shuffle: steps are Python functions that open Arrow tables and address new ones to the next step.

Spark moves each table as a single binary value, so the JVM handles a few thousand rows where a join would have it
handle every check-in. A step runs once for each address, in a grouped pandas UDF.
"""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, SupportsFloat

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sidetrip.arrays import Array, column, starts_run
from sidetrip.errors import InputError

ENVELOPE = pa.schema({"address": pa.int32(), "payload": pa.binary(), "kind": pa.string()})
PARCEL_BYTES = 2 << 20
GATHERED_BYTES = 24 << 20
WRITING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
READING = pa.ipc.IpcReadOptions(use_threads=False)


class Parcel(NamedTuple):
    kind: str
    address: int
    rows: pa.Table


@dataclass(frozen=True)
class Kind:
    """A named table layout that steps send to each other."""

    name: str
    schema: pa.Schema

    def table(self, rows: pa.Table | None = None, /, **columns: Any) -> pa.Table:
        """A table of this kind: the columns given by name, the others from `rows`."""
        found: dict[str, Any] = dict(zip(rows.column_names, rows.columns, strict=True)) if rows is not None else {}
        found |= columns
        return pa.table({name: found[name] for name in self.schema.names}, self.schema)

    def to(self, address: int, rows: pa.Table) -> Parcel:
        return Parcel(self.name, int(address), self.table(rows))

    def route(self, addresses: Array, rows: pa.Table, picks: Array | None = None) -> Iterator[Parcel]:
        """Each row, or each of the rows in `picks`, to its own address."""
        narrow = addresses.astype(np.min_scalar_type(addresses.max(initial=0)))  # NumPy radix-sorts small integers
        order = np.argsort(narrow, kind="stable")
        rows = self.table(rows)
        for part in np.split(order, np.flatnonzero(starts_run(narrow[order])))[1:]:
            yield Parcel(self.name, int(addresses[part[0]]), rows.take(part if picks is None else picks[part]))

    def shard(self, key: str, shards: int, rows: pa.Table) -> Iterator[Parcel]:
        return self.route(column(rows, key) % shards, rows)


TALLY = Kind("tally", pa.schema({"name": pa.string(), "key": pa.string(), "value": pa.float64()}))
OBJECT = Kind("object", pa.schema({"label": pa.string(), "piece": pa.int64(), "data": pa.binary()}))

Tallies = defaultdict[str, dict[str, float]]


def tally(name: str, counts: Mapping[Any, SupportsFloat] | SupportsFloat) -> Parcel:
    """Numbers for the driver, which gets their sums by name and key."""
    counts = counts if isinstance(counts, Mapping) else {"": counts}
    keys, values = [str(key) for key in counts], [float(value) for value in counts.values()]
    return TALLY.to(0, TALLY.table(name=[name] * len(keys), key=keys, value=values))


def tally_of(name: str, keys: Array, weights: Array | None = None) -> Parcel:
    distinct, index = np.unique(keys, return_inverse=True)
    return tally(name, dict(zip(distinct.tolist(), np.bincount(index, weights).tolist(), strict=True)))


def pickled(label: str, value: object, addresses: Iterable[int]) -> Iterator[Parcel]:
    data = pickle.dumps(value)
    pieces = [data[start : start + PARCEL_BYTES] for start in range(0, len(data), PARCEL_BYTES)]
    rows = OBJECT.table(label=[label] * len(pieces), piece=np.arange(len(pieces)), data=pieces)
    return (OBJECT.to(address, rows) for address in addresses)


class Mail:
    """All the parcels for one address."""

    def __init__(self, address: int, payloads: Mapping[str, Sequence[bytes]]) -> None:
        self.address = address
        self._payloads = payloads
        self._tables: dict[str, pa.Table] = {}

    def __contains__(self, kind: Kind) -> bool:
        return kind.name in self._payloads

    def __getitem__(self, kind: Kind) -> pa.Table:
        """The rows of a kind, in no fixed order."""
        if kind.name not in self._tables:
            tables = [_opened(payload) for payload in self._payloads.get(kind.name, ())]
            self._tables[kind.name] = pa.concat_tables(tables or [kind.schema.empty_table()]).combine_chunks()
        return self._tables[kind.name]

    def objects(self) -> dict[str, Any]:
        pieces = defaultdict(list)
        for row in self[OBJECT].sort_by("piece").to_pylist():
            pieces[row["label"]].append(row["data"])
        return {label: pickle.loads(b"".join(data)) for label, data in pieces.items()}


Step = Callable[[Mail], Iterable[Parcel]]


def _opened(payload: bytes) -> pa.Table:
    return pa.ipc.open_stream(payload, options=READING).read_all()


def sealed(make: Callable[[], Iterable[Parcel]]) -> Iterator[tuple[int, bytes, str]]:
    """Parcels as rows of `ENVELOPE`. A refusal travels as a tally: engines wrap exceptions beyond recognition."""
    try:
        for kind, address, rows in make():
            size = max(1, len(rows) * PARCEL_BYTES // max(rows.nbytes, 1))
            for start in range(0, len(rows), size):
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, rows.schema, options=WRITING) as writer:
                    writer.write_table(rows.slice(start, size))
                yield address, sink.getvalue().to_pybytes(), kind
    except InputError as error:
        refusal = tally("refusal", {str(error): 1})
        yield from sealed(lambda: [refusal])


def pack(rows: DataFrame, step: Callable[[Iterator[pa.RecordBatch]], Iterable[Parcel]]) -> DataFrame:
    """Ordinary rows to parcels."""

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for envelope in sealed(lambda: step(iter(batches))):
            yield pa.record_batch([[value] for value in envelope], ENVELOPE)
        for _ in batches:  # Spark reuses a worker only if it has read all its input
            pass

    return rows.mapInArrow(run, from_arrow_schema(ENVELOPE))


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Spark's small batches in tables large enough to be worth sharding."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= GATHERED_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def unpack(parcels: DataFrame, kind: Kind) -> DataFrame:
    """The parcels of one kind to ordinary rows."""

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for payload in batch["payload"]:
                yield from _opened(payload.as_py()).to_batches()

    return only(parcels, kind).select("payload").mapInArrow(run, from_arrow_schema(kind.schema))


def only(parcels: DataFrame, *kinds: Kind) -> DataFrame:
    return parcels.where(F.col("kind").isin([kind.name for kind in kinds]))


def merged(*frames: DataFrame) -> DataFrame:
    return reduce(lambda left, right: left.unionByName(right), frames)


def exchange(parcels: DataFrame, step: Step, addresses: int, forward: Sequence[Kind] = ()) -> DataFrame:
    """Run `step` on the mail of each address. Tallies, and the kinds in `forward`, pass on unopened."""
    passing = [kind.name for kind in (TALLY, *forward)]

    def run(group: pd.DataFrame) -> pd.DataFrame:
        envelopes, payloads = [], defaultdict(list)
        for address, payload, kind in zip(group["address"], group["payload"], group["kind"], strict=True):
            if kind in passing:
                envelopes.append((address, payload, kind))
            else:
                payloads[kind].append(payload)
        if payloads:
            envelopes += sealed(lambda: step(Mail(int(group["address"].iloc[0]), payloads)))
        return pd.DataFrame(envelopes, columns=ENVELOPE.names).astype({"address": np.int32})

    # A stated count keeps Spark from merging tasks that have few bytes and much work.
    if hasattr(parcels, "_jdf") and hasattr(parcels, "repartitionById"):
        spread = parcels.repartitionById(addresses, F.col("address"))
    else:  # spare partitions make it unlikely that two addresses hash to the same one
        spread = parcels.repartition(addresses + 31, "address")
    grouped = spread.groupBy("address")
    return grouped.applyInPandas(run, from_arrow_schema(ENVELOPE))


def collect(parcels: DataFrame, *kinds: Kind) -> Mail:
    """Bring parcels to the driver, and raise any refusal among them. For results of a bounded size."""
    payloads = defaultdict(list)
    for row in only(parcels, TALLY, *kinds).select("kind", "payload").collect():
        payloads[row["kind"]].append(bytes(row["payload"]))
    mail = Mail(0, payloads)
    if refusals := summed(mail[TALLY])["refusal"]:
        raise InputError(min(refusals))
    return mail


def _totals(rows: pa.Table) -> pa.Table:
    sums = rows.group_by(["name", "key"], use_threads=False).aggregate([("value", "sum")])
    return TALLY.table(sums, value=sums["value_sum"])


def summed(rows: pa.Table) -> Tallies:
    tallies: Tallies = defaultdict(dict)
    for name, key, value in zip(*_totals(rows).to_pydict().values(), strict=True):
        tallies[name][key] = value
    return tallies


FEW_SENDERS = 64
_SUMMANDS = Kind("summands", TALLY.schema)


def tallies(parcels: DataFrame, senders: int) -> Tallies:
    """The sums of all tallies. Those of many senders are added up on an executor, to keep the driver small."""
    if senders > FEW_SENDERS:
        summands = only(parcels, TALLY).withColumn("kind", F.lit(_SUMMANDS.name))
        parcels = exchange(summands, lambda mail: [TALLY.to(0, _totals(mail[_SUMMANDS]))], 1)
    return summed(collect(parcels)[TALLY])


def total(counts: Mapping[str, float]) -> int:
    return round(sum(counts.values()))


def frame(spark: SparkSession, rows: pa.Table) -> DataFrame:
    """A small table on the driver as a DataFrame of one partition."""
    return spark.createDataFrame(rows, from_arrow_schema(rows.schema)).coalesce(1)
