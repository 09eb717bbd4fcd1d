"""`sidetrip tune`: search settings on the tuning part, and write a config that `run` accepts."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from sidetrip.commands.job import Outcome, close, exclusions_of, job, store_rejected
from sidetrip.config.registry import Config
from sidetrip.engine.files import refuse_to_replace
from sidetrip.evaluation.search import Search, Trial
from sidetrip.evaluation.split import split_history
from sidetrip.progress import Progress
from sidetrip.tables.history import History

CONFIG_NAME = "tuned.toml"
MARK = "# Written by `sidetrip tune`."
TRIALS_BYTES = 1 << 28


def tune(checkins: str, output: str, config: Config, progress: Progress) -> Outcome:
    search = Search(config)
    with job("tune", checkins, output, config, progress) as (journal, inputs):
        files, target = journal.tables.files, journal.tables.path(CONFIG_NAME)
        refuse_to_replace(files, target, MARK)
        history = split_history(journal.work, inputs, exclusions_of(journal), config, tuning=True)
        journal.record |= history.read.rows | {"users": history.facts.listed_users}
        log = journal.tables.path(f"tuning/{_fingerprint(config, history)}.json")
        done = (
            [Trial(**trial) for trial in json.loads(files.read(log, TRIALS_BYTES))]
            if files.under(log, literal=True)
            else []
        )
        if done:
            progress.note(f"Resumed after {len(done)} trials.")
        settings, rows = search.run(
            history, done, lambda trials: files.write(log, json.dumps(list(map(asdict, trials))).encode())
        )
        files.write(target, _as_toml(config.changed(settings)).encode())
        progress.note(f"Wrote {target}: " + ", ".join(f"{key} = {value}" for key, value in settings.items()))
        with journal.turn():
            with progress.stage("write"):
                store_rejected(journal, history.read)
                journal.write("metrics", rows, "append")
            return close(journal, [row for row in rows if not row["pipeline"].startswith("trial ")])


def _fingerprint(config: Config, history: History) -> str:
    """Trials are reused only for the same settings on the same data."""
    settings = config.model_dump_json(exclude={"tune": {"trials"}, "engine": True, "store": True})
    counts = history.read.counts
    data = [history.read.rows, sorted(counts["hours"].items()), sorted(counts["checksum"].items())]
    return hashlib.sha256(repr([settings, data]).encode()).hexdigest()[:16]


def _as_toml(config: Config) -> str:
    import tomli_w

    # A date would freeze every later run at the day of the search.
    left_out: dict[str, Any] = {"tune": True, "engine": True, "window": {"as_of"}}
    settings = config.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude=left_out)
    return f"{MARK}\n" + tomli_w.dumps({key: value for key, value in settings.items() if value != {}})
