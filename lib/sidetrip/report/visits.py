"""One user's check-ins, read again from a run's input: the output folder keeps no copy of anyone's history."""

import json

import pyarrow as pa
from pyspark.sql import functions as F

from sidetrip.config.registry import Config
from sidetrip.engine.workspace import Workspace
from sidetrip.ingest.inputs import Inputs, read_exclusions
from sidetrip.keys import keys_of
from sidetrip.report.comparison import Row
from sidetrip.tables import reading

CHECKINS = pa.schema(
    {"poi_id": pa.string(), "latitude": pa.float64(), "longitude": pa.float64(), "slot": pa.int8(), "count": pa.int32()}
)


def checkins_of(run: Row, user: str) -> pa.Table:
    stored = json.loads(run["config"])
    config = Config().changed({name: stored[name] for name in ("input", "window", "exclude", "limits", "engine")})
    key, latest = int(keys_of(pa.array([user]))[0]), run["latest_checkin"].timestamp() if run["latest_checkin"] else 0
    with config.engine_for(run["input"]) as engine:
        inputs = Inputs(engine, {"checkins": run["input"]}, config.input)
        exclusions = read_exclusions(engine, config.exclude, config.input)
        read = reading.read(
            Workspace(engine), inputs, exclusions, config.window, config.safety, config.rules, config.limits
        )
        visited = read["checkins"].where(F.array_contains("user", F.lit(key).cast("long")))
        rows = visited.select(
            "poi_id", "latitude", "longitude", F.inline(F.arrays_zip("user", "time", "slot", "count"))
        )
        return rows.where((F.col("user") == key) & (F.col("time") <= latest)).select(*CHECKINS.names).toArrow()
