"""Small check-in sets, and ways to look at results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sidetrip.store import reader

ROOT = Path(__file__).parent.parent
CATEGORIES = ["Café", "Bar", "Park", "Museum", "Gym, Pool"]
NO_RULES = {"rules.enabled": False}
"""The methods as they are published: any kind of POI, and any number of a category."""
TINY_BLOCKS = {"limits.block_work": 20_000, "limits.shard_bytes": 9_000, "limits.small_checkins": 0}
"""Settings that send even a small input through many partitions, blocks and joins."""
SPARK_IS_SLOW = pytest.mark.parametrize(
    "engine", ["sail", pytest.param("spark", marks=pytest.mark.slow)], indirect=True
)
"""For a test of logic that both engines share, which takes long on Spark."""


def random_checkins(seed=0, users=30, pois=40, rows=400):
    """Around New York, across the start of daylight saving time. Some POIs are far more popular than others."""
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(2, pois + 2)
    poi = random.choice(pois, rows, p=weights / weights.sum())
    seconds = random.choice(40 * 86_400, rows, replace=False)
    return pd.DataFrame(
        {
            "user_id": [f"u{user}" for user in random.integers(users, size=rows)],
            "poi_id": [f"p{number}" for number in poi],
            "timestamp": pd.Timestamp("2024-02-20", tz="UTC") + pd.to_timedelta(seconds, unit="s"),
            "latitude": (40.7 + random.normal(0, 0.05, pois)).round(5)[poi],
            "longitude": (-73.9 + random.normal(0, 0.05, pois)).round(5)[poi],
            "category": random.choice(CATEGORIES, pois)[poi],
        }
    )


def visits(**pois_by_user):
    """`visits(a="x y")`: user a has been to x and y, an hour apart and all on one spot."""
    pairs = [(user, poi) for user, pois in pois_by_user.items() for poi in pois.split()]
    rows = pd.DataFrame(pairs, columns=["user_id", "poi_id"])
    times = pd.date_range("2024-03-01 09:00", periods=len(rows), freq="h", tz="UTC")
    return rows.assign(timestamp=times, latitude=59.4, longitude=24.7)


def saved(rows, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_csv(path, **{"index": False, "date_format": "%Y-%m-%dT%H:%M:%SZ"} | options)
    return path


def table(folder, name):
    return reader.dataset(str(folder), name).to_table().to_pandas()


def as_lists(rows):
    """POI ids by user, in rank order."""
    rows = rows if isinstance(rows, pd.DataFrame) else rows.toPandas()
    return rows.sort_values("rank").groupby("user_id").poi_id.agg(list).to_dict()


def whole(rows):
    """Every column that must be the same from run to run."""
    rows = rows if isinstance(rows, pd.DataFrame) else rows.toPandas()
    rows = rows.drop(columns=["run_id", "format_version"], errors="ignore")
    return rows.sort_values(["user_id", "rank"]).round({"score": 8}).to_dict("records")


def sets(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
