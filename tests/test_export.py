import csv
import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from published import AWKWARD, RELEASED, export_and_be_killed, lists, publish, store
from sidetrip.export import command, sorting
from sidetrip.store import reader, scanning

NAMES = ["lists.jsonl", "lists.csv", "lists.parquet"]


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(sorting, "PARTITION_ROWS", 40)
    monkeypatch.setattr(scanning, "BATCH_ROWS", 15)


@pytest.fixture
def export(cli, out, tmp_path):
    def call(name, *options, status=0):
        done = cli("export", out, "--to", tmp_path / name, *options, status=status)
        return tmp_path / name if status == 0 else done.err

    return call


def lines_of(path):
    return [json.loads(line, parse_constant=pytest.fail) for line in path.read_text().splitlines()]


def rows_of(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return [
            {name: value for name, value in line.items() if name != "items"} | item
            for line in lines_of(path)
            for item in line["items"]
        ]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", NAMES)
def test_every_value_arrives_in_order(export, out, name):
    rows = [row | {"name": AWKWARD[n % len(AWKWARD)]} for n, row in enumerate(lists(60, 12, variant="b"))]
    publish(out, "one", rows[::2] + [row | {"user_id": user} for user in AWKWARD[:-1] for row in lists(1)])
    store(out, "recommendations", rows[1::2], "one", mode="append")  # each list spans two files
    stored = sorted(reader.read(str(out), "recommendations"), key=lambda row: (row["user_id"], row["rank"]))
    if name.endswith("csv"):
        stored = [{column: "" if value is None else str(value) for column, value in row.items()} for row in stored]
    assert rows_of(export(name)) == stored


def test_partitions_stay_small(out):
    publish(out, "one", lists(400, 3))
    partitions = sorting.sorted_partitions(reader.dataset(str(out), "recommendations"), ["user_id", "rank"])
    sizes = list(map(len, partitions))
    assert sum(sizes) == 1200
    assert max(sizes) <= 2 * sorting.PARTITION_ROWS


def test_a_line_is_one_whole_list(export, out):
    shelves = lists(30, 4, shelf="coffee") + lists(20, 2, shelf="tonight")
    answers = lists(1, query_id="known") + lists(1, query_id="anonymous", user_id=None)
    similar = [{"poi_id": "p1", "rank": n, "similar_id": f"p{n}", "score": float("nan")} for n in (1, 2)]
    pois = [{"poi_id": "p1", "hours": [0.25, None, 1e-9]}, {"poi_id": "p2"}, {"poi_id": "p3", "hours": []}]
    publish(out, "one", lists(50, 7), shelves=shelves, answers=answers, similar=similar, pois=pois)

    def lines(table, *names):
        found = lines_of(export("lists.jsonl", "--table", table))
        return [(*(line[name] for name in names), len(line.get("items", ()))) for line in found]

    assert lines("recommendations", "user_id") == sorted((f"u{n}", 7) for n in range(50))
    assert lines("shelves", "user_id", "shelf") == sorted(
        [(f"u{n}", "coffee", 4) for n in range(30)] + [(f"u{n}", "tonight", 2) for n in range(20)]
    )
    assert lines("answers", "query_id", "user_id") == [("anonymous", None, 3), ("known", "u0", 3)]
    assert lines("similar", "items")[0][0] == [{"rank": n, "similar_id": f"p{n}", "score": None} for n in (1, 2)]
    assert lines("pois", "hours") == [([0.25, None, 1e-9], 0), (None, 0), ([], 0)]
    assert [row["hours"] for row in rows_of(export("pois.csv", "--table", "pois"))] == ["[0.25,null,1e-9]", "", "[]"]


def test_no_cell_is_a_formula(export, out):
    formulas = ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t=1", "\r=1", "\N{FULLWIDTH EQUALS SIGN}1", "-1\n+1"]
    cells = {text: "'" + text for text in formulas} | {"-1\n+1": "'-1\n'+1", "Bar;=1": "Bar;'=1"}
    cells |= {text: text for text in ("-12", "A-1", "me@home", "1=1")}
    publish(out, "one", [lists(1, 1, user_id=text, reason=text, score=-0.5)[0] for text in cells])
    exported = {(row["user_id"], row["reason"], row["score"]) for row in rows_of(export("lists.csv"))}
    assert exported == {(text, text, "-0.5") for text in cells.values()}


@pytest.mark.parametrize("name", NAMES)
def test_only_an_earlier_export_is_replaced_unasked(export, out, tmp_path, name):
    store(out, "recommendations", lists(), "released", RELEASED)
    own = tmp_path / name
    frame = reader.dataset(str(out), "recommendations").to_table().to_pandas()
    writers = {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".jsonl": frame.to_json}
    writers[own.suffix](own)
    before = own.read_bytes()
    assert "not an earlier export" in export(name, status=2)
    assert own.read_bytes() == before
    assert len(rows_of(export(name, "--replace"))) == 9
    own.chmod(0o640)
    publish(out, "everyone erased", [])
    assert rows_of(export(name)) == []
    publish(out, "two")
    assert {row["run_id"] for row in rows_of(export(name))} == {"two"}
    assert own.stat().st_mode & 0o777 == 0o640


def test_the_published_run_is_exported_whatever_is_written_meanwhile(export, out, monkeypatch):
    publish(out, "one", shelves=lists(40, shelf="coffee"))
    store(out, "shelves", lists(shelf="tea"), "killed")

    def publish_first(rows, key):
        publish(out, "two", shelves=lists(shelf="tea"))
        return sorting.sorted_partitions(rows, key)

    monkeypatch.setattr(command, "sorted_partitions", publish_first)
    assert [row["run_id"] for row in rows_of(export("lists.csv", "--table", "shelves"))] == ["one"] * 120


def test_a_vacuumed_table_is_not_exported_as_empty(export, out):
    publish(out, "one", shelves=lists(shelf="coffee"))
    path = export("lists.csv", "--table", "shelves")
    store(out, "shelves", lists(shelf="tea"), "killed")
    DeltaTable(out / "shelves").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "can no longer be read" in export("lists.csv", "--table", "shelves", status=1)
    assert len(rows_of(path)) == 9


def test_a_killed_export_leaves_the_earlier_one(export, out):
    publish(out, "one")
    path = export("exports/lists.jsonl")
    publish(out, "two", lists(100))
    export_and_be_killed(out, path)
    assert [row["run_id"] for row in rows_of(path)] == ["one"] * 9
    assert len(list(path.parent.iterdir())) == 2
    assert len(rows_of(export("exports/lists.jsonl"))) == 300
    assert list(path.parent.iterdir()) == [path]


def test_two_exports_at_once_leave_a_whole_one(export, out, monkeypatch):
    def export_again_halfway(rows, key):
        monkeypatch.setattr(command, "sorted_partitions", sorting.sorted_partitions)
        partitions = sorting.sorted_partitions(rows, key)
        yield next(partitions)
        assert len(rows_of(export("lists.csv"))) == 300
        yield from partitions

    publish(out, "one", lists(100))
    monkeypatch.setattr(command, "sorted_partitions", export_again_halfway)
    assert len(rows_of(export("lists.csv"))) == 300


def test_export_imports_no_spark(out, tmp_path):
    publish(out, "one")
    arguments = ["-X", "importtime", "-m", "sidetrip", "export", out, "--to", "lists.jsonl"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, cwd=tmp_path)
    assert "pyspark" not in done.stderr
    assert done.stdout == "Exported 9 rows of recommendations of run one to lists.jsonl\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["lists.xlsx"], "ends in .jsonl, .csv or .parquet"),
        (["lists.csv", "--table", "my_table"], "named with --into"),
        (["lists.csv", "--table", "shelves"], "the published run did not make one"),
        (["lists.csv", "--into", "lists"], "--to names a file"),
        (["folder.csv", "--replace"], "is not a file"),
        (["notes/lists.csv"], "cannot write to"),
    ],
)
def test_bad_arguments(export, out, tmp_path, options, cause):
    publish(out, "one")
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "notes").touch()
    assert cause in export(*options, status=2)
    assert {path.name for path in tmp_path.iterdir()} == {"out", "folder.csv", "notes"}
