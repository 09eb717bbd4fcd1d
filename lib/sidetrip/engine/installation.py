"""The Spark that runs: that of `SPARK_HOME`, or else pip's. Nothing here imports pyspark before it must."""

import os
import re
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from sidetrip.errors import InputError

NEEDS_EXTRA = "this needs the `spark` extra: pip install '.[spark]'"
OLDEST_MAJOR = 4


def spark_home() -> Path:
    if stated := os.environ.get("SPARK_HOME"):
        return Path(stated)
    if find_spec("pyspark") is None:
        raise InputError(NEEDS_EXTRA)
    from pyspark.find_spark_home import _find_spark_home

    return Path(_find_spark_home())


def version_of(artifact: str) -> str | None:
    """Of one of Spark's own jars, with any vendor's suffix."""
    jars = (spark_home() / "jars").glob(f"{artifact}-[0-9]*.jar")
    return next((re.split(r"-(?=\d)", jar.stem, maxsplit=1)[1] for jar in jars), None)


def minor_of(version: str) -> str:
    return ".".join(version.split(".")[:2])


def refuse_old(version: str, whose: str, advice: str = "") -> None:
    if int(version.partition(".")[0]) < OLDEST_MAJOR:
        raise InputError(f"{whose} is Spark {version}, and Sidetrip needs Spark {OLDEST_MAJOR}{advice}")


def spark_version() -> str:
    advice = ": point SPARK_HOME at one, or unset it to use pip's pyspark"
    if (version := version_of("spark-core_*")) is None:
        raise InputError(f"{spark_home()} holds no Spark{advice}")
    refuse_old(version, str(spark_home()), advice)
    return version


def prefer_its_pyspark() -> None:
    """Import pyspark from `SPARK_HOME`, as spark-submit does: Python and the JVM must be of one release."""
    if "SPARK_HOME" not in os.environ or "pyspark" in sys.modules:
        return
    installed = find_spec("pyspark")
    is_the_same = installed and Path(installed.origin or "").parent.resolve() == spark_home().resolve()
    if not is_the_same and (version_of("spark-core_*") or "").startswith(f"{OLDEST_MAJOR}."):
        sys.path[:0] = map(str, sorted(spark_home().glob("python/lib/*.zip")))


def defaults_file() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or spark_home() / "conf", "spark-defaults.conf")


def settings_in(files: Iterable[Path]) -> dict[str, str]:
    """Those of Spark's properties files. A later file wins."""
    lines = "\n".join(file.read_text() for file in files if file.is_file())
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t=:]+(.*?)[ \t]*$", lines, re.MULTILINE))


def master_or_default(stated: str | None) -> str:
    return stated or os.environ.get("MASTER") or "local[*]"


def is_local(master: str) -> bool:
    """Whether Spark runs in one process. `local-cluster` does not."""
    return master.partition("[")[0] == "local"
