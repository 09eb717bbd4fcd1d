"""Queries and the POI file's own columns, as checked rows."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from samples import random_checkins, saved, table
from sidetrip.config.input import Input
from sidetrip.errors import InputError
from sidetrip.ingest import layouts
from sidetrip.ingest.roles import check
from sidetrip.ingest.rows import Reading
from sidetrip.ingest.text import read_text
from sidetrip.ingest.times import Clock
from sidetrip.keys import keys_of

ROWS = random_checkins(rows=300)
QUERY = "query_id,user_id,latitude,longitude,max_km,time,kind,category\n"


def checked(text, role, excluded=(), **settings):
    """The checked rows, and the reasons of the rejected ones."""
    keys = keys_of(pa.array(excluded)) if excluded else np.zeros(0, np.int64)
    reading = Reading(role.name, role, Input(**settings), excluded_users=keys)
    parts = [p for chunk in read_text(io.StringIO(text), reading.matcher("f")) for p in check(chunk, "f", reading)]
    kept, bad = (
        [row for n, rows in parts if n == name for row in rows.to_pylist()] for name in (role.name, "rejected")
    )
    return kept, [row["reason"] for row in bad]


def seconds(text):
    return pd.Timestamp(text).timestamp()


@pytest.mark.parametrize(
    ("written", "time", "clock"),
    [
        ("", None, Clock.NONE),
        ("2099-05-01T18:30:00+02:00", seconds("2099-05-01 16:30"), Clock.EXACT),
        ("2024-05-01 18:30", seconds("2024-05-01 18:30"), Clock.WALL),
        ("05/13/2024 18:30", seconds("2024-05-13 18:30"), Clock.WALL),
        ("2024-05-01", seconds("2024-05-01"), Clock.DATE),
        ("18:30", 18.5 * 3600, Clock.WALL),
        ("6:30 PM", 18.5 * 3600, Clock.WALL),
    ],
)
def test_the_time_of_a_query(written, time, clock):
    (row,), _ = checked(f"{QUERY}q,,40.7,-73.9,,{written},FOOD,\n", layouts.QUERIES, timezone="Asia/Tokyo")
    assert (row["time"], row["clock"], row["kind"]) == (time, clock, "food")
    assert row["user"] is row["user_id"] is row["max_km"] is None


def test_bad_queries_are_rejected_one_by_one():
    bad = {
        ",u1,,,,,,": "missing query_id",
        "q,u1,40.7,,,,,": "only one of latitude and longitude",
        "q,,north,1,,,,": "unreadable coordinates",
        "q,,95,1,,,,": "coordinates out of range",
        "q,u1,,,-1,,,": "unreadable max_km",
        "q,u1,,,,25:00,,": "unreadable time",
        "q,u1,,,,03/04/2024,,": "date of unclear order",
        "q,u1,,,,,pizza,": "unknown kind",
    }
    kept, reasons = checked(QUERY + "\n".join([*bad, "good,u1,,,,,,"]), layouts.QUERIES)
    assert ([row["query_id"] for row in kept], reasons) == (["good"], list(bad.values()))


def test_no_trace_of_an_excluded_user_stays_in_a_query():
    text = QUERY + "a,gone,40.7,-73.9,,,,\nb,gone,,,,,,\nc,gone,40.7,-73.9,,,pizza,\nd,u1,,,,,,\n"
    kept, reasons = checked(text, layouts.QUERIES, ["gone"])
    assert [(row["query_id"], row["user_id"], row["user"] is None) for row in kept] == [
        ("a", None, True),
        ("d", "u1", False),
    ]
    assert not reasons


def test_kind_hours_and_closed():
    head = "poi_id,lat,lon,kind,opening_hours,closed\n"
    kept, _ = checked(f"{head}a,1,1,Health, 24/7 ,Yes\nb,1,1,,ask Bob,\n{head}", layouts.POIS)
    assert [(row["kind"], row["opening_hours"], row["closed"]) for row in kept] == [
        ("health", "24/7", True),
        (None, None, False),
    ]
    with pytest.raises(InputError, match="'kind' holds 'helth'; choose from residence, health"):
        checked(f"{head}a,1,1,helth,,\n", layouts.POIS)
    assert checked(f"{head}a,1,1,helth,,\n", layouts.POIS, columns={"kind": ""})[0][0]["kind"] is None


def test_a_run_goes_on_past_bad_queries(run, engine, out, tmp_path):
    (queries := tmp_path / "queries.csv").write_text(QUERY + "a,,95,,,,,\nb,,95,1,,,,\nc,u1,,,,,,\n")
    places = ROWS[["poi_id", "latitude", "longitude"]].drop_duplicates()
    pois = saved(places.assign(opening_hours="at dawn"), tmp_path / "pois.csv")
    sides = ["--queries", queries, "--pois", pois]
    done = run(saved(ROWS, tmp_path / "rows.csv"), *sides, engine=engine)
    assert f"{len(places)} POIs have opening hours" in done.out
    assert table(out, "rejected").input.tolist() == ["queries"] * 2


@pytest.mark.parametrize("header", ["user_id,poi_id\n", ""])
def test_pairs_are_no_list_of_closed_pois(run, tmp_path, header):
    (pairs := tmp_path / "pairs.csv").write_text(f"{header}u1,p1\n")
    assert "give --feedback" in run(saved(ROWS, tmp_path / "rows.csv"), "--exclude-pois", pairs, status=2).err
