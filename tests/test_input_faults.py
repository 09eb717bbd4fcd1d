"""Bad rows are set aside and counted; unclear files are refused with their cause."""

import gzip
import io

import pandas as pd
import pytest

from samples import as_lists, random_checkins, saved, table
from sidetrip.ingest import sources

ROWS = random_checkins(rows=300)
TEXT = ROWS.to_csv(index=False)
PLACES = ROWS[["poi_id", "latitude", "longitude"]].drop_duplicates()
NOON = "2024-03-01T12:00:00Z"
BAD_ROWS = {
    f",p1,{NOON},40.7,-73.9,Bar": "missing user_id",
    f"u1, ,{NOON},40.7,-73.9,Bar": "missing poi_id",
    "u1,p1,yesterday,40.7,-73.9,Bar": "unreadable time",
    "u1,p1,2023-02-29 10:00,40.7,-73.9,Bar": "unreadable time",
    "u1,p1,1989-12-31T23:59:59Z,40.7,-73.9,Bar": "time before 1990",
    "u1,p1,2099-01-01T00:00:00Z,40.7,-73.9,Bar": "time after tomorrow",
    f"u1,p1,{NOON},95,-73.9,Bar": "coordinates out of range",
    f"u1,p1,{NOON},40.7,-181,Bar": "coordinates out of range",
    f"u1,p1,{NOON},0,0.0,Bar": "coordinates at 0,0",
    f"u1,p1,{NOON},north,-73.9,Bar": "unreadable coordinates",
    f"u1,p1,{NOON}": "ragged row",
    f"u1,p1,{NOON},40.7,-73.9,Bar,more": "ragged row",
}


def test_bad_rows_are_set_aside_and_change_nothing(run, engine, out, tmp_path):
    clean = run(saved(ROWS, tmp_path / "clean.csv"), to=tmp_path / "clean")
    path = tmp_path / "dirty.csv"
    path.write_text(TEXT + "\n".join([*BAD_ROWS, *TEXT.splitlines()[1:4]]))
    done = run(path, engine=engine)
    assert as_lists(done.lists) == as_lists(clean.lists)
    assert "315 read = 300 used + 3 repeated + 12 rejected" in done.out
    rejected = table(out, "rejected")
    assert dict(zip(rejected.row, rejected.reason, strict=True)) == BAD_ROWS
    assert set(rejected.file) == {str(path)}
    assert table(out, "runs").latest_checkin[0] == ROWS.timestamp.max()


def test_bad_rows_of_side_files(run, out, tmp_path):
    rare = ROWS.poi_id.value_counts().index[-1]
    pois = saved(PLACES.assign(latitude=PLACES.latitude.mask(PLACES.poi_id == rare, 200)), tmp_path / "pois.csv")
    friends = tmp_path / "friends.csv"
    friends.write_text("user_id,friend_id\n" + "u1,u2\n" * 50 + "u1,\nu1,u2,u3\n")
    run(saved(ROWS, tmp_path / "rows.csv"), "--pois", pois, "--friends", friends)
    assert table(out, "rejected").groupby(["input", "reason"]).size().to_dict() == {
        ("checkins", "POI not in the POI file"): (ROWS.poi_id == rare).sum(),
        ("friends", "missing friend_id"): 1,
        ("friends", "ragged row"): 1,
        ("pois", "coordinates out of range"): 1,
    }


def test_the_record_of_a_refusal_quotes_no_checkin(run, out, tmp_path):
    (path := tmp_path / "rows.csv").write_text(f'{TEXT}somebody,"somewhere\n{TEXT}')
    assert "somebody" in run(path, status=2).err
    assert table(out, "runs").message[0].endswith("swallows the rows after ...")


def test_too_many_bad_rows_publish_nothing_and_can_be_looked_at(run, out, tmp_path):
    path = saved(ROWS.assign(user_id=ROWS.user_id.where(ROWS.index >= 16, "")), tmp_path / "rows.csv")
    assert "16 of 300 rows were rejected, more than input.max_rejected" in run(path, status=2).err
    assert sorted(entry.name for entry in out.iterdir()) == ["rejected", "runs"]
    assert len(table(out, "rejected")) == 16
    assert table(out, "runs").status.tolist() == ["refused"]
    run(path, "--set", "input.max_rejected=0.1")


def as_parquet(rows):
    data = io.BytesIO()
    rows.to_parquet(data)
    return data.getvalue()


def faults(rows):
    """Faults that any kind of input can have: the file's bytes, and words of the refusal."""
    text = rows.to_csv(index=False)
    many = pd.concat([rows] * 20).to_csv(index=False)
    return {
        "empty": (b"", "no rows"),
        "missing column": (
            text.replace(rows.columns[1], "thing").encode(),
            f"no column for {rows.columns[1]}; found '{rows.columns[0]}', 'thing'",
        ),
        "two candidates": (
            rows.assign(**{rows.columns[0].upper(): "x"}).to_csv().encode(),
            "choose one with input.columns",
        ),
        "json array": (rows.to_json(orient="records", date_format="iso").encode(), "save it as JSON Lines"),
        "cut-off gzip": (gzip.compress(many.encode())[:-30], "gzip file is cut off"),
        "cut-off parquet": (as_parquet(rows)[:-30], "Parquet file is cut off"),
        "latin-1": (many.encode() + b"caf\xe9\n", "not utf-8: set input.encoding"),
        "utf-16": (text.encode("utf-16"), "set input.encoding"),
        "long line": (many.encode() + b"x" * 1_100_000, "line is longer than the limit"),
        "long field": (f"{text}{'x' * 70_000}{',1' * (rows.shape[1] - 1)}\n".encode(), "the limit is 65,536"),
        "open quote": (f'{text}x,"y\n{text}'.encode(), "quote is not closed"),
    }


FRIENDS = pd.DataFrame({"user_id": ["u1", "u2"], "friend_id": ["u3", "u4"]})
INPUTS = {"checkins": ROWS, "pois": PLACES, "friends": FRIENDS}


@pytest.mark.parametrize("fault", faults(FRIENDS))
@pytest.mark.parametrize("label", INPUTS)
def test_refusals_name_the_file_and_the_cause(run, out, tmp_path, label, fault):
    content, cause = faults(INPUTS[label])[fault]
    (bad := tmp_path / "bad").write_bytes(content)
    arguments = [bad] if label == "checkins" else [saved(ROWS, tmp_path / "rows.csv"), f"--{label}", bad]
    message = run(*arguments, status=2).err
    assert f"sidetrip: {bad}: " in message
    assert cause in message
    assert not (out / "recommendations").exists()


EARLY = ROWS[ROWS.timestamp.dt.day <= 12]
UNCLEAR = {
    "header only": (ROWS[:0], "no rows"),
    "either order": (EARLY.assign(timestamp=EARLY.timestamp.dt.strftime("%d/%m/%Y %H:%M")), "set input.date_order"),
    "both orders": (ROWS.assign(timestamp=["13/01/2024 10:00", "01/13/2024 10:00"] * 150), "set input.date_order"),
    "swapped": (ROWS.assign(latitude=ROWS.longitude - 40, longitude=ROWS.latitude), "swap with longitude"),
    "no times": (ROWS.drop(columns="timestamp"), "no column for timestamp"),
    "no safe POI": (ROWS.assign(poi_id=ROWS.user_id), "has 3 distinct visitors (safety.min_visitors)"),
    "all visited": (ROWS.assign(poi_id="one"), "every user has visited every POI"),
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_unclear_checkins(run, tmp_path, case):
    rows, cause = UNCLEAR[case]
    assert cause in run(saved(rows, tmp_path / "rows.csv"), status=2).err


def test_the_setting_settles_the_order_of_dates(run, out, tmp_path):
    run(saved(UNCLEAR["either order"][0], tmp_path / "rows.csv"), "--set", "input.date_order=day-first")
    assert table(out, "runs").latest_checkin[0] == EARLY.timestamp.max().floor("min")


def test_swapped_coordinates_in_a_poi_file(run, tmp_path):
    pois = saved(PLACES.assign(latitude=PLACES.longitude - 40, longitude=PLACES.latitude), tmp_path / "pois.csv")
    assert (
        f"{pois}: {len(PLACES)} latitudes are past 90"
        in run(saved(ROWS, tmp_path / "rows.csv"), "--pois", pois, status=2).err
    )


def test_wrong_bytes_in_a_large_file(run, engine, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "SPLIT_BYTES", 0)
    (path := tmp_path / "rows.csv").write_bytes(faults(ROWS)["latin-1"][0])
    assert "not utf-8: set input.encoding" in run(path, engine=engine, status=2).err


def test_ids_that_floats_have_rounded(run, tmp_path):
    (path := tmp_path / "rows.parquet").write_bytes(as_parquet(ROWS.assign(user_id=2.0**60)))
    assert "user_id is stored as floats" in run(path, status=2).err


def test_paths(run, out, tmp_path):
    assert "no such file" in run(tmp_path / "absent*.csv", status=2).err
    assert not out.exists()
    saved(ROWS, tmp_path / "rows.csv")
    assert "lies inside the input" in run(tmp_path, status=2).err
    assert "hunter2" not in run("s3a://key:hunter2@bucket/rows.csv", status=2).err
