"""Exports that could be misread in silence are read rightly, or refused with the cause."""

import json
import struct

import pandas as pd
import pytest

from samples import random_checkins, saved, table, whole
from sidetrip import Sidetrip, session
from sidetrip.errors import InputError
from sidetrip.ingest.plausible import strays

ROWS = random_checkins(rows=250)
ROWS = ROWS.assign(user_id=ROWS.user_id.str[1:], category=ROWS.category.mask(ROWS.poi_id == "p0", "Home"))
VISITS = ROWS[["user_id", "poi_id", "timestamp"]]
PLACES = ROWS[["poi_id", "latitude", "longitude", "category"]].drop_duplicates()
QUICK = {"model": "popularity"}


def made(spark, checkins, settings=None, **more):
    """The lists, and the notes as one text."""
    job = Sidetrip(spark, checkins, settings=QUICK | (settings or {}), **more)
    return whole(job.recommend().recommendations), " ".join(job.notes)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with session("sail") as sail:
        return made(sail, saved(ROWS, tmp_path_factory.mktemp("clean") / "rows.csv"))[0]


@pytest.fixture
def csv(tmp_path):
    return lambda rows, name="rows.csv", **options: saved(rows, tmp_path / name, **options)


def in_tokyo():
    """Lunches and evenings, written as the clock at the POI shows them."""
    wall = ROWS.timestamp.dt.floor("D") + pd.to_timedelta([12, 18, 19, 20, 21] * 50, "h")
    wall += pd.to_timedelta(ROWS.index % 60, "min")
    return ROWS.assign(latitude=ROWS.latitude - 5, longitude=ROWS.longitude + 213.5, timestamp=wall)


def test_whole_floats_are_their_integers_and_null_markers_are_nobody(sail, csv, clean):
    damaged = ROWS.assign(user_id=ROWS.user_id.where(ROWS.index % 2 == 0, ROWS.user_id + ".0"))
    nobody = ROWS[:4].assign(user_id=["\\N", "NULL", "nan", "1.23457E+18"])
    path = csv(pd.concat([damaged, nobody]))
    assert made(sail, path)[0] == clean
    assert {"\\N", "7", "7.0"} <= {row["user_id"] for row in made(sail, path, {"input.verbatim_ids": True})[0]}


def test_a_refusal_shows_the_column_a_value_and_the_setting_but_stores_no_value(run, out, csv):
    message = run(csv(ROWS.assign(timestamp=45366.5).rename(columns={"timestamp": "Time"})), status=2).err
    assert all(part in message for part in ("input.columns.timestamp", "'Time'", "'45366.5'"))
    assert "45366" not in table(out, "runs").message[0]
    message = run(csv(ROWS.assign(poi_id="4.5E+17")), status=2).err
    assert all(part in message for part in ("poi_id rounded", "Export the ids as text", "'4.5E+17'"))


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_document_is_called_one(sail, tmp_path, indent):
    (path := tmp_path / "rows.json").write_text(json.dumps({"items": [{"id": 1}]}, indent=indent))
    with pytest.raises(InputError, match="is one JSON document"):
        made(sail, path)


def test_a_name_that_follows_the_user_is_not_published(sail, csv, clean):
    lists, notes = made(sail, csv(ROWS.assign(name="Reviewer " + ROWS.user_id)))
    assert lists == clean
    assert "input.columns.name" in notes
    assert all(row["name"] == row["poi_id"] for row in made(sail, csv(ROWS.assign(name=ROWS.poi_id)))[0])


def test_source_is_no_user_and_the_summary_names_the_columns(sail, csv, clean):
    lists, notes = made(sail, csv(ROWS.assign(source="ios").rename(columns={"user_id": "account_id"})))
    assert lists == clean
    assert "Columns: user_id = account_id, poi_id, timestamp, latitude, longitude, category." in notes
    with pytest.raises(InputError, match="no column for user_id"):
        made(sail, csv(ROWS.rename(columns={"user_id": "source"})))


@pytest.mark.parametrize("header", ["event_time", "time", "created_at", "seen_at"])
def test_the_date_of_a_folder_never_replaces_the_time_of_a_row(sail, tmp_path, csv, clean, header):
    csv(ROWS.rename(columns={"timestamp": header}), "date=2024-04-01/part.csv")
    if header == "seen_at":
        with pytest.raises(InputError, match="'date' and 'seen_at' could each be timestamp"):
            made(sail, tmp_path)
    else:
        assert made(sail, tmp_path)[0] == clean


def test_a_mapped_column_must_be_in_some_input(sail, csv, clean):
    visits, pois = csv(VISITS), csv(PLACES.rename(columns={"category": "Art"}), "pois.csv")
    assert made(sail, visits, {"input.columns.category": "Art"}, pois=pois)[0] == clean
    with pytest.raises(InputError, match="no input has the column 'Arte'"):
        made(sail, visits, {"input.columns.category": "Arte"}, pois=pois)


@pytest.mark.parametrize("container", ["parquet", "json"])
@pytest.mark.parametrize("nested", [lambda c: [c], lambda c: [{"id": "4bf5", "name": c}], lambda c: {"primary": c}])
def test_categories_in_lists_and_objects(sail, tmp_path, csv, clean, container, nested):
    pois = PLACES.drop(columns="category").assign(categories=PLACES.category.map(nested), closed=False)
    path = tmp_path / "pois"
    pois.to_parquet(path) if container == "parquet" else pois.to_json(path, orient="records", lines=True)
    assert made(sail, csv(VISITS), pois=path)[0] == clean


def test_closed_in_json(sail, tmp_path, csv):
    PLACES.assign(closed=PLACES.poi_id != "p1").to_json(tmp_path / "pois", orient="records", lines=True)
    assert {row["poi_id"] for row in made(sail, csv(VISITS), pois=tmp_path / "pois")[0]} == {"p1"}


def test_a_kind_among_the_checkins_only_protects(sail, csv, clean):
    kind = ROWS.category.map({"Home": "Residence", "Bar": "work", "Park": "manual"})
    assert made(sail, csv(ROWS.assign(kind=kind, category=ROWS.category.replace("Home", "Bar"))))[0] == clean


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles"])
def test_one_fixed_time_of_day_is_a_date(sail, csv, zone):
    at_four = (ROWS.timestamp.dt.floor("D").dt.tz_localize(None) + pd.Timedelta(hours=16)).dt.tz_localize(zone)
    path = csv(ROWS.assign(timestamp=at_four.astype("int64") // 10**9))
    lists, notes = made(sail, path)
    assert "read as dates" in notes
    assert not any(row["best_hours"] for row in lists)
    assert any(row["best_hours"] for row in made(sail, path, {"input.times_of_day": "use"})[0])


def test_local_times_are_not_taken_for_utc(sail, csv):
    path = csv(in_tokyo(), date_format="%Y-%m-%d %H:%M")
    for call in (Sidetrip.recommend, Sidetrip.evaluate):
        with pytest.raises(InputError, match=r"of the visits between 02:00 and 06:00.*input\.timezone"):
            call(Sidetrip(sail, path))
    assert "busiest hour" not in made(sail, path, {"input.timezone": "local"})[1]
    assert "In Asia/Tokyo, 60% of the check-ins" in made(sail, path, {"input.timezone": "UTC"})[1]


def test_coordinates_that_are_in_range_either_way(sail, csv):
    swapped = ROWS.assign(latitude=ROWS.longitude, longitude=ROWS.latitude)
    paris = ROWS.assign(latitude=ROWS.longitude + 76.2, longitude=ROWS.latitude + 8.1)
    for rows in (swapped, paris):
        with pytest.raises(InputError, match="at sea or in Antarctica"):
            made(sail, csv(rows))
    assert made(sail, csv(swapped), {"input.columns.latitude": "latitude"})[0]


def test_a_stray_date_is_not_now(run, out, csv):
    done = run(csv(pd.concat([ROWS, ROWS[:1].assign(timestamp=pd.Timestamp("2025-06-01", tz="UTC"))])))
    assert table(out, "runs").latest_checkin[0] == ROWS.timestamp.max()
    assert "long after all the others: 1, up to 2025-06-01" in done.out


def test_a_day_after_an_outage_and_a_sparse_history_are_no_strays():
    steady = {str(hour): 50 for hour in range(500)}
    assert strays(steady | {"900": 2, "5000": 1}) == (499, 5000, 3)
    assert strays(steady | {"900": 500}) is None
    assert strays({str(100 * day): 1 for day in range(500)}) is None


POINTS = {
    "wkt": "POINT ({} {})".format,
    "ewkt": "SRID=4326;Point Z({} {} 10)".format,
    "wkb": lambda x, y: struct.pack(">BIdd", 0, 1, x, y),
    "hex ewkb": lambda x, y: struct.pack("<BIIdd", 1, 0x20000001, 4326, x, y).hex(),
}


@pytest.mark.parametrize("form", POINTS)
def test_points(sail, tmp_path, clean, form):
    rows = ROWS.assign(geometry=list(map(POINTS[form], ROWS.longitude, ROWS.latitude)))
    rows.drop(columns=["latitude", "longitude"]).to_parquet(tmp_path / "rows.parquet")
    assert made(sail, tmp_path)[0] == clean


def test_foursquares_global_set(sail, csv, clean):
    visits = VISITS.assign(timestamp=ROWS.timestamp.dt.strftime("%a %b %d %H:%M:%S +0000 %Y"), offset=-240)
    pois = csv(PLACES.assign(country="US"), "pois.txt", sep="\t", header=False)
    assert made(sail, csv(visits, sep="\t", header=False), {"input.format": "foursquare"}, pois=pois)[0] == clean


def test_brightkite_has_rows_without_a_position(sail, csv):
    rows = pd.concat([ROWS, ROWS[:15].assign(latitude=0.0, longitude=0.0, poi_id="0" * 32)])
    path = csv(rows[["user_id", "timestamp", "latitude", "longitude", "poi_id"]], sep="\t", header=False)
    assert Sidetrip(sail, path, settings={"input.format": "snap"}).recommend(QUICK).rejected.count() == 15


def test_two_rerankers_are_refused(cli, out, csv):
    done = cli("evaluate", csv(ROWS), "--output", out, "--engine", "sail", "-p", "spread+random", status=2)
    assert "more than one reranker: spread and random" in done.err
