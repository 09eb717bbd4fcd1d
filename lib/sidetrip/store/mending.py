"""Mend the tables that a session wrote with collations or deletion vectors, which shut out every reader but Spark."""

from sidetrip import columns
from sidetrip.engine.session import sql_name
from sidetrip.errors import InputError
from sidetrip.store.tables import Tables


def mend(tables: Tables) -> list[str]:
    """During a job's turn. Rows and versions stay as they are. Gives the names of the mended tables."""
    return [name for name in columns.TABLES if _mend(tables, name)]


def _mend(tables: Tables, name: str) -> bool:
    log = tables.log(name)
    if log.version is None or not log.mending(log.version):
        return False
    if not set(columns.STAMP.names) <= set(log.columns(log.version)):  # not Sidetrip's, which `check` refuses
        return False
    if log.hides_rows(log.version):
        if tables.engine.name != "spark":
            raise InputError(f"{log.path} has rows that deletion vectors hide: one run with --engine spark mends it")
        tables.engine.spark.sql(f"REORG TABLE {sql_name(tables.engine.address(log.path))} APPLY (PURGE)").collect()
        log = tables.log(name)
    version = log.version or 0
    tables.files.write(log.commit_path(version + 1), log.mending(version) or b"")
    return True
