"""Large files are split by the tasks that read them, however many there are."""

import pandas as pd
import pytest

from samples import random_checkins, saved
from sidetrip.config.input import Input
from sidetrip.config.registry import Config
from sidetrip.engine.files import LocalFiles
from sidetrip.engine.session import Engine
from sidetrip.engine.workspace import Workspace
from sidetrip.errors import InputError
from sidetrip.ingest import pieces, sources
from sidetrip.ingest.inputs import Inputs, read_exclusions
from sidetrip.tables import reading

ROWS = random_checkins(rows=600)
FILES = 20


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(sources, "SPLIT_BYTES", 0)
    monkeypatch.setattr(sources, "MAX_WHOLE_BYTES", 0)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 700)


@pytest.fixture
def at_a_url(monkeypatch):
    monkeypatch.setattr(sources, "is_remote", lambda _: True)


@pytest.fixture
def costs(monkeypatch):
    """The driver's reads, and the scans that it plans."""
    counted = {"reads": 0, "scans": 0}

    def counting(name, call):
        def counted_call(*arguments):
            counted[name] += 1
            return call(*arguments)

        return counted_call

    monkeypatch.setattr(LocalFiles, "read", counting("reads", LocalFiles.read))
    monkeypatch.setattr(sources, "map_chunks", counting("scans", sources.map_chunks))
    return counted


def assert_read_in_full(spark, path):
    engine, config = Engine(spark=spark), Config()
    inputs, nobody = Inputs(engine, {"checkins": path}, Input()), read_exclusions(engine, config.exclude, Input())
    read = reading.read(Workspace(engine), inputs, nobody, config.window, config.safety, config.rules, config.limits)
    assert read.rows["rows_read"] == read.rows["rows_used"] == len(ROWS)
    found = read["checkins"].selectExpr("poi_id", "category", "explode(time) AS time").collect()
    seconds = ROWS.timestamp.astype("int64") // 10**9
    assert set(map(tuple, found)) == set(zip(ROWS.poi_id, ROWS.category, seconds, strict=True))


def folder_of(path, shuffled):
    for number in range(FILES):
        part = ROWS[number::FILES]
        saved(part.sample(frac=1, axis=1, random_state=number) if shuffled else part, path / f"day {number:02}.csv")
    return path


def test_many_files_with_their_own_headers_are_one_scan(spark, tmp_path, costs):
    assert_read_in_full(spark, folder_of(tmp_path, shuffled=True))
    assert costs == {"reads": sources.FILES_CHECKED_FIRST, "scans": 1}


@pytest.mark.parametrize(("shuffled", "passes"), [(False, 1), (True, 2)])
def test_text_at_a_url_on_spark(jvm, tmp_path, at_a_url, costs, shuffled, passes):
    assert_read_in_full(jvm, folder_of(tmp_path, shuffled))
    assert costs == {"reads": sources.FILES_CHECKED_FIRST, "scans": passes}


def test_parquet_at_a_url_on_spark(jvm, tmp_path, at_a_url, costs):
    for (category, half), part in ROWS.groupby(["category", ROWS.index % 2]):
        (folder := tmp_path / f"category={category}").mkdir(exist_ok=True)
        part.drop(columns="category").to_parquet(folder / f"{half}.parquet", index=False)
    assert_read_in_full(jvm, tmp_path)
    assert costs["scans"] == 1


def test_a_file_at_a_url_that_is_too_large_to_read_whole(tmp_path, at_a_url):
    with pytest.raises(InputError, match="save it as several files"):
        Inputs(Engine("sail"), {"checkins": saved(ROWS, tmp_path / "rows.csv.gz")}, Input())


@pytest.mark.parametrize(("note", "passes"), [('12" Pizza', 1), ('"two\nlines"', 2)])
def test_only_a_quote_that_opens_a_field_stops_the_split(sail, tmp_path, costs, note, passes):
    path = saved(ROWS.assign(note=pd.Series({300: "NOTE"})), tmp_path / "rows.csv")
    path.write_text(path.read_text().replace("NOTE", note))
    assert_read_in_full(sail, path)
    assert costs["scans"] == passes


def test_each_row_group_is_read_once(sail, tmp_path):
    ROWS.to_parquet(tmp_path / "rows.parquet", row_group_size=100)
    assert_read_in_full(sail, tmp_path)
