"""Every ordinary way of saving check-ins gives the lists of the clean file."""

import gzip
import json
import time
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from samples import as_lists, random_checkins, saved, table, visits, whole
from sidetrip import Sidetrip, session
from sidetrip.ingest import pieces, sources, text

ROWS = random_checkins(rows=250)
LOCAL = ROWS.timestamp.dt.tz_convert("America/New_York")
SECONDS = ROWS.timestamp.astype("int64") // 10**9
PLACES = ROWS[["poi_id", "latitude", "longitude", "category"]].drop_duplicates()
FRIENDS = pd.DataFrame([(f"u{n}", f"u{(7 * n + 1) % 30}") for n in range(30)], columns=["user_id", "friend_id"])
USUAL = ["userId", "venueId", "utcTimestamp", "lat", "lng", "venueCategory"]


def as_text(rows, **options):
    return rows.to_csv(**{"index": False, "date_format": "%Y-%m-%dT%H:%M:%SZ"} | options)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def daily(rows, folder):
    for number in range(3):
        saved(rows[number::3].sample(frac=1, axis=1, random_state=number), folder / f"day {number}.csv")
    write(folder / "_SUCCESS", "")
    write(folder / ".day 0.csv.crc", b"\0\1")
    write(folder / "quiet day.csv", as_text(rows[:0]))
    return folder


def parquet(rows, folder, **options):
    pq.write_to_dataset(pa.Table.from_pandas(rows, preserve_index=False), folder, **options)
    return folder


def partitioned(rows, folder):
    key = rows.columns[-1] if "category" in rows else rows.columns[0]
    for value, part in rows.groupby(key):
        saved(part.drop(columns=key), folder / f"{key}={quote(value)}" / "part.csv")
    return folder


def delta(rows, folder):
    write_deltalake(folder, rows[:5].assign(**{rows.columns[0]: "stale"}).reset_index(drop=True))
    write_deltalake(folder, rows.reset_index(drop=True), mode="overwrite")
    return folder


TEXT_FORMS = {
    "tabs": lambda rows: as_text(rows, sep="\t"),
    "semicolons and decimal commas": lambda rows: as_text(rows, sep=";", decimal=","),
    "quoted decimal commas": lambda rows: as_text(rows, decimal=",", quoting=1),
    "bom and crlf": lambda rows: "\ufeff" + as_text(rows, lineterminator="\r\n"),
    "blank lines": lambda rows: "\n" + as_text(rows, lineterminator="\n\n") + "," * (rows.shape[1] - 1) + "\n  \n",
    "title": lambda rows: 'Export of "March", by user\n\n' + as_text(rows),
    "upper case": lambda rows: as_text(rows.rename(columns=str.upper)),
    "extra columns": lambda rows: as_text(rows.assign(note='two\nlines, "quoted"', device="phone"), index=True),
    "an inch mark": lambda rows: as_text(rows.assign(note="")).replace(",\n", ',12" Pizza\n', 1),
    "typed headers": lambda rows: as_text(rows.add_suffix(":token"), sep="\t"),
    "joined files": lambda rows: as_text(rows[:9]) + as_text(rows[9:]),
    "repeated rows": lambda rows: as_text(pd.concat([rows[::-1], rows[::3]])),
    "json lines": lambda rows: rows.to_json(orient="records", lines=True, date_format="iso"),
    "gzip": lambda rows: gzip.compress(as_text(rows).encode()),
}
FORMS = {name: lambda rows, at, form=form: write(at / "rows [1].txt", form(rows)) for name, form in TEXT_FORMS.items()}
FORMS |= {
    "folder": daily,
    "glob": lambda rows, at: daily(rows, at) / "day*.csv",
    "parquet in nanoseconds": parquet,
    "partition folders": lambda rows, at: parquet(rows, at, partition_cols=[rows.columns[0]]),
    "partition folders of text": partitioned,
    "delta": delta,
}
TIMES = {
    "offset": LOCAL.map(pd.Timestamp.isoformat),
    "no zone": ROWS.timestamp.dt.strftime("%Y-%m-%d %H:%M:%S.000"),
    "seconds": SECONDS,
    "milliseconds": SECONDS * 1000,
    "words": LOCAL.dt.strftime("%a %b %d %H:%M:%S %z %Y"),
    "day first": ROWS.timestamp.dt.strftime("%d.%m.%Y %H:%M:%S"),
    "month first": ROWS.timestamp.dt.strftime("%m/%d/%Y %I:%M:%S %p"),
    "mixed": SECONDS.astype(str).where(SECONDS % 2 == 0, LOCAL.dt.strftime("%d %b %Y %H:%M:%S %z")),
}


def result(spark, checkins, settings=None, **more):
    made = Sidetrip(spark, checkins, settings=settings, **more).recommend()
    assert made.rejected.count() == 0
    lists = whole(made.recommendations)
    assert lists
    return lists, made.pois.toPandas().set_index("poi_id").hours.map(list).to_dict()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with session("sail") as sail:
        return result(sail, saved(ROWS, tmp_path_factory.mktemp("clean") / "rows.csv"))


@pytest.mark.parametrize("form", FORMS)
def test_checkins(sail, tmp_path, clean, form):
    assert result(sail, FORMS[form](ROWS, tmp_path / "in")) == clean


@pytest.mark.parametrize("form", ["bom and crlf", "folder", "partition folders", "delta"])
def test_checkins_on_spark(jvm, tmp_path, clean, form):
    assert result(jvm, FORMS[form](ROWS, tmp_path / "a 100% in")) == clean


@pytest.mark.parametrize("form", FORMS)
def test_poi_and_friend_files(sail, tmp_path, form):
    def lists(write_as, folder, friends):
        sides = {"pois": write_as(PLACES, folder / "pois"), "friends": write_as(friends, folder / "friends")}
        return result(sail, sail.createDataFrame(ROWS.iloc[:, :3]), {"model": "usg"}, **sides)

    both_ways = pd.concat([FRIENDS, FRIENDS.iloc[:, ::-1].set_axis(FRIENDS.columns, axis=1)])
    assert lists(FORMS[form], tmp_path / "form", FRIENDS) == lists(FORMS["tabs"], tmp_path / "clean", both_ways)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(sources, "SPLIT_BYTES", 0)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1_500)


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_large_files_are_split_by_lines(sail, tmp_path, clean, as_if_large, form):
    assert result(sail, FORMS[form](ROWS, tmp_path)) == clean


@pytest.mark.parametrize("form", ["bom and crlf", "extra columns", "partition folders"])
def test_large_files_on_both_engines(spark, tmp_path, clean, as_if_large, form):
    assert result(spark, FORMS[form](ROWS, tmp_path / "in")) == clean


@pytest.mark.parametrize("split_from", [0, 10**9])
def test_parquet_tells_instants_from_wall_clock_times(spark, tmp_path, clean, monkeypatch, split_from):
    monkeypatch.setattr(sources, "SPLIT_BYTES", split_from)
    parquet(ROWS[::2], tmp_path, use_deprecated_int96_timestamps=True)
    parquet(ROWS.assign(timestamp=LOCAL.dt.tz_localize(None), count=np.uint64(1))[1::2], tmp_path)
    assert result(spark, tmp_path, {"input.timezone": "local"}) == clean


def test_chunks_end_between_records(sail, tmp_path, clean, monkeypatch):
    monkeypatch.setattr(text, "CHUNK", 1111)
    assert result(sail, FORMS["extra columns"](ROWS, tmp_path)) == clean


@pytest.mark.parametrize("spelling", TIMES)
def test_times(sail, tmp_path, clean, spelling):
    assert result(sail, saved(ROWS.assign(timestamp=TIMES[spelling]), tmp_path / "rows.csv")) == clean


def test_date_and_time_apart(sail, tmp_path, clean):
    rows = ROWS.assign(Time=ROWS.timestamp.dt.time, Date=ROWS.timestamp.dt.date).drop(columns="timestamp")
    assert result(sail, saved(rows, tmp_path / "rows.csv")) == clean


@pytest.mark.parametrize("zone", ["local", "America/New_York"])
def test_times_without_a_zone_follow_the_setting(sail, tmp_path, clean, zone):
    rows = ROWS.assign(timestamp=LOCAL.dt.strftime("%Y-%m-%d %H:%M:%S"))
    assert result(sail, saved(rows, tmp_path / "rows.csv"), {"input.timezone": zone}) == clean


def test_hours_are_local_across_daylight_saving_whatever_the_machines_zone(sail, tmp_path, monkeypatch):
    rows = visits(a="x", b="x", c="x", d="y")
    rows["timestamp"] = ["2024-03-30T12:00:00Z", "2024-03-31T12:00:00Z", "2024-03-31 12:00", "2024-03-31 12:00"]
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Kathmandu")
        time.tzset()
        hours = result(sail, saved(rows, tmp_path / "rows.csv"))[1]["x"]
    time.tzset()
    assert sorted(np.flatnonzero(hours), key=hours.__getitem__) == [14, 15]


def test_usual_and_mapped_names_and_an_encoding(sail, tmp_path, clean):
    assert result(sail, saved(ROWS.set_axis(USUAL, axis=1), tmp_path / "usual.csv")) == clean
    rows = ROWS.rename(columns={"user_id": "Mitglied", "latitude": "Breite"})
    for encoding in ("cp1252", "utf-16"):
        settings = {"input": {"columns": {"user_id": "Mitglied", "latitude": "Breite"}, "encoding": encoding}}
        assert result(sail, saved(rows, tmp_path / "own.csv", encoding=encoding), settings) == clean


def test_a_catalog_table(spark, clean):
    spark.createDataFrame(ROWS).createOrReplaceTempView("visits")
    assert result(spark, "visits", {"input.catalog": True}) == result(spark, "table:visits") == clean


def test_the_published_layouts(sail, tmp_path, clean):
    def bare(name, rows, **options):
        return saved(rows, tmp_path / name, sep="\t", header=False, **options)

    foursquare = ROWS.assign(kind="4bf5", offset=-240, words=TIMES["words"])
    foursquare = foursquare[["user_id", "poi_id", "kind", "category", "latitude", "longitude", "offset", "words"]]
    assert result(sail, bare("4sq.txt.gz", foursquare, encoding="latin-1"), {"input.format": "foursquare"}) == clean
    photos = ROWS.iloc[:, :3].assign(timestamp=SECONDS).set_axis(["userID", "poiID", "dateTaken"], axis=1)
    pois = saved(PLACES.set_axis(["poiID", "lat", "long", "theme"], axis=1), tmp_path / "pois.csv", sep=";")
    assert result(sail, saved(photos, tmp_path / "photos.csv", sep=";"), {"input.format": "flickr"}, pois=pois) == clean
    plain = result(sail, saved(ROWS.drop(columns="category"), tmp_path / "plain.csv"))
    with_friends = result(sail, tmp_path / "plain.csv", friends=saved(FRIENDS, tmp_path / "friends.csv"))
    snap = bare("snap.txt", ROWS[["user_id", "timestamp", "latitude", "longitude", "poi_id"]])
    assert result(sail, snap, {"input.format": "snap"}, friends=bare("edges.txt", FRIENDS)) == with_friends
    liu = bare("liu.txt", ROWS.iloc[:, :2].assign(time=SECONDS.astype(float)))
    assert result(sail, liu, {"input.format": "liu"}, pois=bare("coos.txt", PLACES.iloc[:, :3])) == plain


def test_ids_come_out_as_they_went_in(run, engine, tmp_path):
    ids = ["007", "7", "7.5", "1e5", "9007199254740993123", "9007199254740993124", "NA", "null", "=1+1", "a'b\"c,d"]
    rows = visits(**dict.fromkeys(("a", "b", "c"), " ".join(ids)), **dict.fromkeys(ids, "other"))
    lists = as_lists(
        run(saved(rows, tmp_path / "rows.csv"), "--model", "popularity", "--reranker", "none", engine=engine).lists
    )
    assert lists == dict.fromkeys(ids, sorted(ids)) | {user: ["other"] for user in "abc"}


def test_long_numbers_in_json_and_parquet_stay_exact(sail, tmp_path):
    ids = [9007199254740993123, 9007199254740993124]
    rows = visits(a="0 1", b="0 1", c="0 1", d="0").assign(timestamp=1_700_000_000)
    rows["poi_id"] = pd.array([ids[int(number)] for number in rows.poi_id], "Int64")
    lines = write(tmp_path / "rows.jsonl", "\n".join(map(json.dumps, rows.to_dict("records"))))
    for source in (lines, parquet(rows, tmp_path / "parquet")):
        assert as_lists(Sidetrip(sail, source).recommend().recommendations) == {"d": [str(ids[1])]}


@pytest.mark.parametrize("step", [1, -1])
def test_one_description_for_each_poi_and_once_a_home_always_private(run, out, tmp_path, step):
    rows = visits(a="x home", b="x home", c="x home", d="x", e="y")
    rows["category"] = ["Pub", "Bar", "Pub", "Bar", "Bar", "home (private)", "Bar", "Park"]
    rows.loc[0, "latitude"] = 59.3
    run(saved(rows[::step], tmp_path / "rows.csv"))
    assert table(out, "pois")[["poi_id", "category", "latitude"]].values.tolist() == [["x", "Bar", 59.4]]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%Y-%m-%d 00:00:00"])
def test_dates_alone_make_no_histograms(run, out, tmp_path, spelling):
    path = saved(ROWS, tmp_path / "rows.csv", date_format=spelling)
    done = run(path)
    assert "no time of day" in done.out
    assert done.lists.best_hours.isna().all()
    assert table(out, "pois").hours.isna().all()
    assert "ild" not in set(table(out, "metrics").metric)
    assert "time-overlap needs times of day" in run(path, "--reranker", "time-overlap", status=2).err
