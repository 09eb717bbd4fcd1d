import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

import sidetrip
from samples import table

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
os.environ["SIDETRIP_TRACEBACK"] = ""


@pytest.fixture(scope="session")
def jvm():
    """One Spark for all tests. Commands with the default engine find it as the active session."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
        with sidetrip.session("spark") as session:
            assert hasattr(session, "_jsc"), "a session of Sail is still open, and would stand in for Spark"
            yield session


@pytest.fixture
def sail():
    with sidetrip.session("sail") as session:
        yield session


@pytest.fixture(params=["sail", "spark"])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("jvm")
    return request.param


@pytest.fixture
def spark(engine, request):
    """A session of each engine in turn."""
    return request.getfixturevalue("sail" if engine == "sail" else "jvm")


@dataclass
class Done:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and checks its exit status."""

    def call(*arguments, status=0):
        done = Done(sidetrip.call(arguments), *capsys.readouterr())
        assert done.status == status, done.err
        return done

    return call


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(cli, out):
    """`sidetrip run` into `out`, on Sail unless another engine is named."""

    def call(checkins, *options, engine="sail", status=0, to=out):
        done = cli("run", checkins, "--output", to, "--engine", engine, *options, status=status)
        done.lists = table(to, "recommendations") if status == 0 else None
        return done

    return call


@pytest.fixture(scope="session")
def city(tmp_path_factory):
    """A folder with synthetic `checkins.csv` and `friends.csv`, large enough for the ranker to train."""
    folder = tmp_path_factory.mktemp("city")
    options = ["--users", "200", "--friends", folder / "friends.csv"]
    assert sidetrip.call(["generate", folder / "checkins.csv", *options]) == 0
    return folder
