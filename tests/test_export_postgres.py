"""Exports to a real Postgres, which listens only on a socket in a folder of its own."""

import os
import shutil
import subprocess
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi

from processes import wait_for
from published import AWKWARD, RELEASED, export_and_be_killed, lists, publish, store
from sidetrip.export import command, sorting
from sidetrip.store import reader, scanning

PASSWORD = "hunter2@/%"
RUNS = "SELECT run_id, count(*) FROM {} GROUP BY 1"


@pytest.fixture(scope="module")
def server():
    """The folder of the socket. Postgres will not run as root, and its own user cannot enter pytest's folders."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if not initdb:
        pytest.skip("Postgres is not installed")
    with tempfile.TemporaryDirectory() as folder:
        user = "postgres" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            subprocess.run(
                [Path(initdb).with_name(program), "-D", "data", *arguments], cwd=folder, user=user, check=True
            )

        Path(folder, "password").write_text(PASSWORD)
        call("initdb", "-U", "owner", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale", "-EUTF8")
        call("pg_ctl", "start", "--log=log", "-o", f"-c listen_addresses= -c fsync=off -k {folder}")
        try:
            yield folder
        finally:
            call("pg_ctl", "stop", "--mode=immediate")


def url_of(server, database, password=None):
    return f"postgresql://owner:{password or quote(PASSWORD, safe='')}@/{database}?host={server}"


def querying(connection):
    def query(statement):
        with connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if statement.startswith("SELECT") else None

    return query


@pytest.fixture
def url(server):
    name = f"db{uuid.uuid4().hex}"
    with dbapi.connect(url_of(server, "postgres"), autocommit=True) as connection:
        querying(connection)(f"CREATE DATABASE {name}")
    return url_of(server, name)


@pytest.fixture
def sql(url):
    """A reader that fails rather than wait for an export."""
    with dbapi.connect(url, autocommit=True) as connection:
        query = querying(connection)
        query("SET lock_timeout TO '2s'")
        yield query


@pytest.fixture
def export(cli, out, url, monkeypatch):
    monkeypatch.setattr(sorting, "PARTITION_ROWS", 40)
    monkeypatch.setattr(scanning, "BATCH_ROWS", 15)
    return lambda *options, status=0: cli("export", out, "--to", url, *options, status=status)


def halfway(monkeypatch, action):
    """Run `action` when the next export has sent its first rows."""

    def partitions(rows, key):
        monkeypatch.setattr(command, "sorted_partitions", sorting.sorted_partitions)
        rest = sorting.sorted_partitions(rows, key)
        yield next(rest)
        action()
        yield from rest

    monkeypatch.setattr(command, "sorted_partitions", partitions)


def test_every_value_arrives(export, sql, out):
    rows = [row | {"name": AWKWARD[n % len(AWKWARD)]} for n, row in enumerate(lists(40))]
    pois = [{"poi_id": "p1", "name": "a\0b", "hours": [0.25, 0.75], "visitors": 2**40}, {"poi_id": "p2"}]
    publish(out, "one", rows, pois=pois, answers=lists(1, 1, query_id="q", user_id=None))
    assert "Exported 120 rows" in export().out
    stored = {tuple(row.values()) for row in reader.read(str(out), "recommendations")}
    assert set(sql("SELECT * FROM recommendations")) == stored
    sql('CREATE SCHEMA "My App"')
    export("--table", "pois", "--into", 'My App.a"; --')
    found = sql('SELECT name, hours, visitors FROM "My App"."a""; --" ORDER BY poi_id')
    assert found == [("a\ufffdb", [0.25, 0.75], 2**40), (None, None, None)]
    export("--table", "answers")
    assert sql("SELECT query_id, user_id FROM answers") == [("q", None)]


def test_views_grants_and_readers_carry_on_through_an_upgrade(export, sql, out, url, monkeypatch):
    store(out, "recommendations", lists(), "one", RELEASED)
    export()
    sql("CREATE VIEW firsts AS SELECT * FROM recommendations WHERE rank = 1")
    sql("CREATE ROLE app")
    sql("GRANT SELECT ON recommendations, firsts TO app")
    sql("SET ROLE app")
    publish(out, "two", lists(100, kind="food"))
    seen = []
    halfway(monkeypatch, lambda: seen.extend(sql(RUNS.format("firsts"))))
    with dbapi.connect(url, autocommit=True) as connection:
        slow_reader = querying(connection)
        slow_reader("BEGIN ISOLATION LEVEL REPEATABLE READ")
        slow_reader("SELECT 1")
        export()
        assert slow_reader(RUNS.format("recommendations")) == [("one", 9)]
    assert seen == [("one", 3)]
    assert sql(RUNS.format("firsts")) == [("two", 100)]
    assert sql("SELECT DISTINCT kind FROM recommendations") == [("food",)]
    publish(out, "everyone erased", [])
    export("--replace")
    assert sql(RUNS.format("firsts")) == []


def test_a_killed_export_leaves_the_earlier_one(export, sql, out, url):
    publish(out, "one")
    export()
    publish(out, "two", lists(100))
    export_and_be_killed(out, url)
    assert sql(RUNS.format("recommendations")) == [("one", 9)]
    export()
    assert sql(RUNS.format("recommendations")) == [("two", 300)]


def test_two_exports_take_turns(export, sql, out, url, monkeypatch):
    publish(out, "one", lists(100))
    with ThreadPoolExecutor() as pool:
        second = []

        def start_another():
            publish(out, "two", lists(50))
            second.append(pool.submit(command.export_table, str(out), "recommendations", url))
            wait_for(lambda: sql("SELECT 1 FROM pg_locks WHERE NOT granted"), seconds=20)

        halfway(monkeypatch, start_another)
        export()
        second[0].result()
    assert sql(RUNS.format("recommendations")) == [("two", 150)]


def test_only_an_earlier_export_is_replaced_unasked(export, sql, out):
    publish(out, "one", shelves=lists(shelf="coffee"))
    sql("CREATE TABLE recommendations AS SELECT 'mine'::text AS note")
    sql("CREATE VIEW notes AS SELECT note FROM recommendations")
    assert "not an earlier export" in export(status=2).err
    assert "view notes depends on" in export("--replace", status=1).err
    assert sql("SELECT * FROM recommendations") == [("mine",)]
    sql("DROP VIEW notes")
    export("--replace")
    export()
    assert "not an earlier export of shelves" in export("--table", "shelves", "--into", "recommendations", status=2).err
    store(out, "recommendations", lists(), "two", RELEASED.set(2, pa.field("rank", pa.int64())))
    assert "has rank as integer and not as bigint" in export(status=2).err
    assert "--into takes" in export("--into", "x" * 64, status=2).err
    assert sql(RUNS.format("recommendations")) == [("one", 9)]


def test_no_password_is_shown_or_stored(cli, export, server, out, monkeypatch):
    publish(out, "one")
    assert "hunter2" not in repr(export())
    mistakes = {
        url_of(server, "postgres", "hunter2"): "password authentication failed",
        url_of(server, "absent"): '"absent" does not exist',
        url_of(f"{server}/absent", "postgres"): "No such file",
        f"postgres:///postgres?host={server}&user=owner&password=hunter2&colour=red": "colour",
        f"postgres:///postgres?host={server}&password=a&hunter2": "percent-encode",
        **{
            url_of(server, "postgres", odd): "percent-encode"
            for odd in ("a@hunter2", "hunter2/a", "hunter2%", "hunter2 a")
        },
        url_of(server, "postgres").replace("ql:", "ql+psycopg:"): "a postgresql:// URL",
        f"host={server} password=hunter2 dbname=a.csv": "a postgresql:// URL",
    }
    for url, cause in mistakes.items():
        done = cli("export", out, "--to", url, status=2 if cause in ("percent-encode", "a postgresql:// URL") else 1)
        assert cause in done.err
        assert "hunter2" not in done.err
    assert "hunter2" not in Path(server, "log").read_text()
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    cli("export", out, "--to", f"postgresql://owner@/postgres?host={server}")
