"""Synthetic check-ins with the structure of real ones: cities, districts, tastes, hours, habits and homes.

Every id and name says that it is synthetic. Cities are made one at a time, so memory does not grow with the size.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from sidetrip.arrays import Array
from sidetrip.errors import InputError
from sidetrip.ingest.times import DAY, HOUR, from_wall

MARK = "synthetic"
HOME = "Home (private)"
PEAK_HOURS = {
    **{"Bakery": 7.5, "Gym": 7, "Coffee Shop": 9, "Train Station": 8.5, "Market": 11, "Library": 13, "Museum": 14},
    **{"Sandwich Place": 12.5, "Park": 15.5, "Bookstore": 16, "Grocery Store": 18, "Restaurant": 19.5},
    **{"Movie Theater": 20, "Concert Hall": 20.5, "Bar": 22, "Nightclub": 0.5, HOME: 21},
}
CITY_USERS, POIS_PER_USER, DISTRICTS, TASTES = 1_000, 2, 8, 6
CENTRES = ((59.43, 24.75), (35.68, 139.7), (30.27, -97.74), (48.85, 2.35), (-33.9, 151.0), (19.43, -99.13))
KM_PER_DEGREE = 111.0
FRIENDS_EACH = 3
DEFAULT_END = date(2025, 12, 31)


def _named(prefix: str, numbers: Array) -> pa.Array:
    return pc.binary_join_element_wise(f"{MARK}-{prefix}", pa.array(numbers).cast(pa.string()), "-")


def _city(number: int, users: int, each: int, days: int, end: date, seed: int) -> tuple[pa.Table, pa.Table]:
    from tzfpy import get_tz

    random, size = np.random.default_rng([seed, number]), max(POIS_PER_USER * users, 60)
    districts = random.normal(0, 4, (DISTRICTS, 2))
    places = districts[random.integers(DISTRICTS, size=size)] + random.normal(0, 0.8, (size, 2))
    district, taste = random.integers(DISTRICTS, size=users), random.integers(TASTES, size=users)
    homes = districts[district] + random.normal(0, 1, (users, 2))
    kind = random.integers(len(PEAK_HOURS) - 1, size=size)
    appeal = random.lognormal(0, 1, size) * random.gamma(0.6, 1, (TASTES, size))
    appeal *= random.gamma(2, 1, (TASTES, len(PEAK_HOURS)))[:, kind]

    visits = []
    for one, count in enumerate(1 + random.poisson((each - 1) * random.gamma(2, 0.5, users))):
        chance = appeal[taste[one]] * (0.02 + np.exp(-np.hypot(*(places - homes[one]).T) / 1.5))
        pois = random.choice(size, count, p=chance / chance.sum())
        habit = random.random(count)
        pois = np.where(habit < 0.3, pois[random.integers(min(count, 4), size=count)], pois)
        visits.append(np.where(habit > 0.9, size + one, pois))
    user, poi = np.repeat(np.arange(users), list(map(len, visits))), np.concatenate(visits)
    kind, places = np.append(kind, [len(PEAK_HOURS) - 1] * users)[poi], np.vstack([places, homes])[poi]

    # Later cities of one centre lie on a grid beside it.
    north, east = np.divmod(number // len(CENTRES), 40)
    latitude, longitude = np.add(CENTRES[number % len(CENTRES)], (-0.7 * (north % 70), -1.1 * east))
    hour = random.normal(np.array(list(PEAK_HOURS.values()))[kind], 1.5) % 24
    first = (end - date(1970, 1, 1)).days + 1 - days
    time = from_wall(
        random.integers(days, size=len(poi)) * DAY + first * DAY + (hour * HOUR).astype(int),
        get_tz(longitude, latitude),
    )
    time = first * DAY + (time - first * DAY) % (days * DAY)
    categories, poi = pa.array(list(PEAK_HOURS)).take(kind), poi + number * CITY_USERS * (POIS_PER_USER + 1)
    checkins = {
        "user_id": _named("user", user + number * CITY_USERS),
        "poi_id": _named("poi", poi),
        "timestamp": pa.array(time, pa.timestamp("s", "UTC")),
        "latitude": (latitude + places[:, 0] / KM_PER_DEGREE).round(6),
        "longitude": (longitude + places[:, 1] / KM_PER_DEGREE / np.cos(np.radians(latitude))).round(6),
        "category": categories,
        "name": pc.binary_join_element_wise(MARK.title(), categories, pa.array(poi).cast(pa.string()), " "),
    }
    alike = np.lexsort((taste, district)) + number * CITY_USERS
    pairs = np.hstack([[alike[:-gap], alike[gap:]] for gap in range(1, FRIENDS_EACH + 1)])
    return pa.table(checkins).sort_by("timestamp"), pa.table(
        {"user_id": _named("user", pairs[0]), "friend_id": _named("user", pairs[1])}
    )


def cities(users: int, each: int, days: int, end: date, seed: int) -> Iterator[tuple[pa.Table, pa.Table]]:
    """The check-ins and friendships of one city after another."""
    for number, start in enumerate(range(0, users, CITY_USERS)):
        yield _city(number, min(CITY_USERS, users - start), each, days, end, seed)


def generate(
    users: int = 500, checkins_per_user: int = 60, days: int = 180, end: date = DEFAULT_END, seed: int = 0
) -> pa.Table:
    """Synthetic check-ins in memory, as an Arrow table that `spark.createDataFrame` takes."""
    return pa.concat_tables(checkins for checkins, _ in cities(users, checkins_per_user, days, end, seed))


def _is_synthetic(path: Path) -> bool:
    try:
        if path.suffix == ".parquet":
            return MARK in str(next(pq.ParquetFile(path).iter_batches(1))[0][0])
        return f'\n"{MARK}-user-'.encode() in pa.input_stream(str(path)).read(200)
    except (OSError, pa.ArrowInvalid, StopIteration):
        return False


def write(targets: Sequence[Path], made: Iterator[tuple[pa.Table, pa.Table]]) -> int:
    """Write the check-ins to the first file and the friendships to any second. Gives the number of check-ins."""
    for path in targets:
        if path.exists() and path.stat().st_size and not _is_synthetic(path):
            raise InputError(f"{path} exists and is not synthetic data, so it is left as it is")
    rows = 0
    writers: list[pq.ParquetWriter | csv.CSVWriter] = []
    with ExitStack() as files:
        for tables in made:
            for path, table in zip(targets[len(writers) :], tables, strict=False):
                path.parent.mkdir(parents=True, exist_ok=True)
                kind = pq.ParquetWriter if path.suffix == ".parquet" else csv.CSVWriter
                writers.append(
                    files.enter_context(kind(files.enter_context(pa.output_stream(str(path))), table.schema))
                )
            for writer, table in zip(writers, tables, strict=False):
                writer.write_table(table)
            rows += len(tables[0])
    return rows
