"""`sidetrip rollback`: publish an earlier run's tables again, without excluded users and closed POIs."""

from sidetrip.commands.erasure import finish_erasures
from sidetrip.commands.job import Outcome, close, store_exclusions
from sidetrip.config.registry import Config
from sidetrip.errors import InputError
from sidetrip.ingest.inputs import read_exclusions
from sidetrip.progress import Progress
from sidetrip.store.earlier import Earlier, versions_of
from sidetrip.store.journal import Journal
from sidetrip.store.lineage import publications
from sidetrip.store.recovery import Record
from sidetrip.store.scrubbing import without_pois
from sidetrip.store.tables import Tables


def rollback(output: str, run_id: str | None, config: Config, progress: Progress) -> Outcome:
    with config.engine_for(output) as engine:
        _target(Tables(engine, output), run_id)
        with Journal(engine, output, "rollback", run_id or "", config, progress) as journal:
            store_exclusions(journal, read_exclusions(engine, config.exclude, config.input))
            with journal.turn():
                finish_erasures(journal)
                with progress.stage("publish"):
                    _publish(journal, _target(journal.tables, run_id))
                return close(journal)


def _target(tables: Tables, run_id: str | None) -> Record:
    """The latest publication of the wanted lists. By default they are those of the run before the current one."""
    published = publications(tables.rows("runs"))
    if run_id is None:
        originals, current = [run["run_id"] for run in published if run["kind"] == "run"], tables.current_run_id()
        earlier = originals[: originals.index(current)] if current in originals else originals
        if not earlier:
            raise InputError(f"{tables.folder} has no earlier published run to go back to")
        run_id = earlier[-1]
    matching = [run for run in published if run_id in (run["lists_run_id"], run["run_id"])]
    if not matching:
        raise InputError(f"{run_id!r} is not a published run of {tables.folder}; `sidetrip runs` lists them")
    target = matching[-1]
    if not all(Earlier(tables).has(name, version) for name, version in versions_of(target).items()):
        raise InputError(f"the lists of {run_id} were removed after the retention period (store.retention_days)")
    return target


def _publish(journal: Journal, target: Record) -> None:
    earlier, closed = Earlier(journal.tables), journal.excluded.pois
    tables = {
        name: without_pois(name, earlier.read(name, version), closed) for name, version in versions_of(target).items()
    }
    journal.record |= {"input": target["lists_run_id"], "as_of": target["as_of"]}
    journal.publish(tables, target["lists_run_id"])
