"""The jars that Spark needs beyond its own.

spark-submit is given their coordinates. A local session takes them from a cache, since resolving them anew would add
seconds to every command.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from sidetrip.engine.installation import NEEDS_EXTRA, minor_of, spark_home, spark_version, version_of
from sidetrip.errors import InputError, SidetripError

DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sidetrip"


def _delta_version() -> str:
    try:
        return version("delta-spark")
    except PackageNotFoundError:
        raise InputError(NEEDS_EXTRA) from None


def packages_for(paths: Iterable[str]) -> list[str]:
    """Maven coordinates of Delta, and of the S3 connector if a path needs it, unless Spark has them already."""
    minor, own = minor_of(spark_version()), spark_home() / "jars"
    packages = []
    if not any(own.glob("delta-spark*")):
        packages.append(f"io.delta:delta-spark_{minor}_2.13:{_delta_version()}")
    needs_s3 = any(path.startswith("s3a://") for path in paths) and not any(own.glob("hadoop-aws*"))
    if needs_s3 and (hadoop := version_of("hadoop-client-api")):
        packages.append(f"org.apache.hadoop:hadoop-aws:{hadoop}")
    return packages


def _artifact(file_name: str) -> str:
    return re.split(r"-\d", file_name)[0]


def jars_of(packages: Iterable[str]) -> list[str]:
    """Without the libraries that Spark has too: on the class path, their older versions would come first."""
    own = {_artifact(jar.name) for jar in (spark_home() / "jars").glob("*.jar")}
    jars: list[str] = []
    for package in packages:
        folder = cache_folder() / "jars" / package.replace(":", "-")
        if not folder.exists():
            _fetch(package, folder)
        jars += sorted(str(jar) for jar in folder.glob("*.jar") if _artifact(jar.name.partition("_")[2]) not in own)
    return jars


def _fetch(package: str, folder: Path) -> None:
    """Let spark-submit resolve the package, with the user's Ivy settings, for a program that does nothing."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as ivy:
        program = Path(ivy, "nothing.py")
        program.touch()
        command = [str(spark_home() / "bin" / "spark-submit"), "--master", "local", "--packages", package]
        command += ["--deploy-mode", "client", "--conf", f"spark.jars.ivy={ivy}"]
        command += ["--conf", f"spark.pyspark.driver.python={sys.executable}"]
        done = subprocess.run([*command, str(program)], capture_output=True, text=True, check=False)
        if done.returncode:
            cause = next((line for line in done.stderr.splitlines() if "Exception" in line), done.stderr[-500:])
            raise SidetripError(f"could not fetch {package} from Maven Central: {cause}")
        try:
            Path(ivy, "jars").rename(folder)
        except OSError:
            if not folder.exists():  # otherwise another run has just fetched the same
                raise
