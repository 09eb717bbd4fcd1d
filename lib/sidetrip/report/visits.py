"""One user's check-ins, read again from a run's input: the output folder keeps no copy of anyone's history."""

import json
from collections.abc import Iterator

import pyarrow as pa

from sidetrip.arrays import column
from sidetrip.config.registry import Config
from sidetrip.engine.parcels import Mail, Parcel, collect, exchange, only
from sidetrip.engine.workspace import Workspace
from sidetrip.history import build
from sidetrip.history.kinds import USER_CHECKINS
from sidetrip.ingest.inputs import Inputs, read_exclusions
from sidetrip.keys import keys_of
from sidetrip.report.comparison import Row


def checkins_of(run: Row, user: str) -> pa.Table:
    stored = json.loads(run["config"])
    config = Config().changed({name: stored[name] for name in ("input", "window", "exclude", "limits", "engine")})
    key, latest = keys_of(pa.array([user]))[0], run["latest_checkin"].timestamp() if run["latest_checkin"] else 0

    def own(mail: Mail) -> Iterator[Parcel]:
        rows = mail[USER_CHECKINS]
        yield USER_CHECKINS.to(0, rows.filter((column(rows, "user") == key) & (column(rows, "time") <= latest)))

    with config.engine_for(run["input"]) as engine:
        inputs = Inputs(engine, {"checkins": run["input"]}, config.input)
        exclusions = read_exclusions(engine, config.exclude, config.input)
        read = build.read(Workspace(engine), inputs, exclusions, config.window, config.safety, config.limits)
        return collect(exchange(only(read.parcels, USER_CHECKINS), own, read.step.shards), USER_CHECKINS)[USER_CHECKINS]
