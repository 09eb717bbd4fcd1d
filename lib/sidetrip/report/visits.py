"""One user's check-ins, read again from a run's input: the output folder keeps no copy of anyone's history."""

import pyarrow as pa
from pyspark.sql import functions as F

from sidetrip.config.registry import Config
from sidetrip.engine.workspace import Workspace
from sidetrip.ingest.inputs import Inputs, read_exclusions
from sidetrip.keys import keys_of
from sidetrip.kinds import SENSITIVE
from sidetrip.report.comparison import Row
from sidetrip.report.records import config_of
from sidetrip.tables import reading

POI = ("poi_id", "name", "category", "private", "latitude", "longitude")


def checkins_of(run: Row, user: str) -> pa.Table:
    """The `POI` columns, `time`, `slot` and `count`. A POI is private by the run's safety rules or the default ones."""
    stored = config_of(run)
    safety = stored["safety"] | {"private_kinds": sorted({*SENSITIVE, *stored["safety"].get("private_kinds", ())})}
    settings = {name: stored[name] for name in ("input", "window", "exclude", "limits", "engine")}
    config = Config().changed(settings | {"safety": safety})
    key, latest = int(keys_of(pa.array([user]))[0]), run["latest_checkin"].timestamp() if run["latest_checkin"] else 0
    with config.engine_for(run["input"]) as engine:
        inputs = Inputs(engine, {"checkins": run["input"]}, config.input)
        exclusions = read_exclusions(engine, config.exclude, config.input)
        read = reading.read(
            Workspace(engine), inputs, exclusions, config.window, config.safety, config.rules, config.limits
        )
        visited = read["checkins"].where(F.array_contains("user", F.lit(key).cast("long")))
        rows = visited.select(*POI, F.inline(F.arrays_zip("user", "time", "slot", "count")))
        return rows.where((F.col("user") == key) & (F.col("time") <= latest)).drop("user").toArrow()
