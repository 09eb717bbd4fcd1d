"""Seconds for every model, filter, reranker, input format and command, each as a whole command.

python benchmarks/survey.py FOLDER...

Each folder holds checkins.csv, and may hold friends.csv. The environment may set ONLY, a pattern for the names of the
rows; LIMIT, the seconds after which a command is stopped; and NOVEL_MODEL, the spaCy model.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
from deltalake import write_deltalake

from measure import (
    ROOT,
    SIDETRIP,
    SUBMIT,
    Measured,
    arguments,
    friends_option,
    measure,
    measure_job,
    print_header,
    print_row,
)
from sidetrip import Model
from sidetrip.config.registry import Config

LIMIT = float(os.environ.get("LIMIT", 300))
WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "gzip": lambda rows, path: rows.to_csv(path, index=False, compression={"method": "gzip", "compresslevel": 1}),
    "semicolons, day-first dates": lambda rows, path: rows.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S"
    ),
    "JSON Lines": lambda rows, path: rows.to_json(path, orient="records", lines=True, date_format="iso"),
    "Parquet": lambda rows, path: rows.to_parquet(path),
    "Delta": lambda rows, path: write_deltalake(path, rows),
}


class Subject:
    """One data set, and the ways to time it."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.checkins, self.friends, self.scratch = folder / "checkins.csv", friends_option(folder), scratch
        self.head = pd.read_csv(self.checkins, nrows=1, dtype=str)

    def job(
        self, *options: object, command: str = "run", engine: str = "sail", checkins: Path | None = None
    ) -> Measured:
        return measure_job(command, checkins or self.checkins, *self.friends, "--engine", engine, *options, limit=LIMIT)

    def novel(self) -> Measured | None:
        model = f"novel.model={os.environ.get('NOVEL_MODEL', Config().novel.model)}"
        return self.job("--filter", "novel", "--set", model) if "category" in self.head else None

    def saved_as(self, form: str) -> Measured:
        rows = pd.read_csv(self.checkins, dtype={"user_id": str, "poi_id": str}, parse_dates=["timestamp"])
        WRITERS[form](rows, self.scratch / form)
        return self.job(checkins=self.scratch / form)

    def submitted(self) -> Measured:
        out = self.scratch / "submitted"
        return measure(SUBMIT, "run", self.checkins, *self.friends, "--output", out, limit=LIMIT)

    def from_python(self) -> Measured:
        code = (
            "import sidetrip, sys\nwith sidetrip.session('sail') as spark:\n"
            "    job = sidetrip.Sidetrip(spark, sys.argv[1], friends=next(iter(sys.argv[2:]), None))\n"
            "    job.recommend().recommendations.toArrow()"
        )
        return measure(SIDETRIP[0], "-c", code, self.checkins, *self.friends[1:], limit=LIMIT)

    @cached_property
    def published(self) -> Path:
        measure(*SIDETRIP, "run", self.checkins, "--output", self.scratch / "out", "--engine", "sail")
        return self.scratch / "out"

    def cases(self) -> Iterator[tuple[str, Callable[[], Measured | None]]]:
        for engine in ("sail", "spark"):
            yield f"default job, {engine.title()}", partial(self.job, engine=engine)
            for thesis in ("masud2021", "mo2020"):
                config = ROOT / f"conf/{thesis}.toml"
                yield f"`{config.name}`, {engine.title()}", partial(self.job, "--config", config, engine=engine)
        yield "default job, `spark-submit.sh`", self.submitted
        yield "default job, Python API", self.from_python
        for name, part in Config().parts().items():
            if isinstance(part, Model) and name != Config().model:
                yield f"`--model {name}`", partial(self.job, "--model", name)
        yield "`--filter unexpected`", partial(self.job, "--filter", "unexpected")
        yield "`--filter novel`", self.novel
        for name in ("time-overlap", "random", "none"):
            yield f"`--reranker {name}`", partial(self.job, "--reranker", name)
        for form in WRITERS:
            yield f"input: {form}", partial(self.saved_as, form)
        yield "`evaluate`: 3 pipelines, 4 values of k", partial(self.job, command="evaluate")
        yield "`tune`: 40 trials", partial(self.job, command="tune")
        yield "`report`", lambda: measure(*SIDETRIP, "report", self.published)
        yield "`show`", lambda: measure(*SIDETRIP, "show", self.published, "--user", self.head.user_id[0])
        yield "`runs`", lambda: measure(*SIDETRIP, "runs", self.published)
        yield "`--help`", lambda: measure(*SIDETRIP, "--help")


def main(*folders: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subjects = [Subject(folder, Path(tempfile.mkdtemp(dir=scratch))) for folder in folders]
        print_header("", *(folder.name for folder in folders))
        for row in zip(*(subject.cases() for subject in subjects), strict=True):
            if re.search(os.environ.get("ONLY", ""), name := row[0][0]):
                print_row(name, *(found.time if (found := run()) else "" for _, run in row))


if __name__ == "__main__":
    main(*arguments(__doc__, 1))
