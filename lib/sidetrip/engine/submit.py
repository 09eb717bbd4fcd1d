"""Build the spark-submit command: the user's own options, and what the job needs added to them."""

import os
import re
import sys
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from sidetrip.engine import jars, shipping
from sidetrip.engine.launch import LOCAL_SETTINGS, LOG_OPTION, ONE_THREAD, SPARK_SETTINGS
from sidetrip.errors import InputError, SidetripError

JOBS = ("run", "evaluate", "tune", "rollback", "erase", "readmit")
SWITCHES = ("--verbose", "-v", "--supervise", "--load-spark-defaults", "--help", "-h", "--version")
SETTING_OF = {
    "--master": "spark.master",
    "--deploy-mode": "spark.submit.deployMode",
    "--packages": "spark.jars.packages",
    "--repositories": "spark.jars.repositories",
    "--jars": "spark.jars",
    "--py-files": "spark.submit.pyFiles",
    "--archives": "spark.archives",
    "--driver-java-options": "spark.driver.extraJavaOptions",
    "--driver-memory": "spark.driver.memory",
}
ENVIRONMENT = "sidetrip-environment"


@dataclass
class Submission:
    options: list[tuple[str, ...]]
    job: str
    arguments: list[str]
    added: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, words: list[str]) -> "Submission":
        options: list[tuple[str, ...]] = []
        while words and words[0].startswith("-"):
            if words[0] in SWITCHES or (words[0].startswith("--") and "=" in words[0]):
                option, words = words[0].split("=", 1), words[1:]
            else:
                option, words = words[:2], words[2:]
            options.append(tuple(option))
        if not words or words[0] not in JOBS:
            raise InputError(f"usage: spark-submit.sh [spark-submit options] {'|'.join(JOBS)} ARGS")
        return cls(options, words[0], words[1:])

    def _in_files(self) -> dict[str, str]:
        named = [Path(option[1]) for option in self.options if option[0] == "--properties-file"]
        defaults = Path(os.environ.get("SPARK_CONF_DIR") or jars.spark_home() / "conf", "spark-defaults.conf")
        files = [defaults] * (not named or ("--load-spark-defaults",) in self.options) + named
        lines = "\n".join(file.read_text() for file in files if file.is_file())
        return dict(re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t=:]+(.*?)[ \t]*$", lines, re.MULTILINE))

    def setting(self, key: str) -> str:
        """The user's value, by spark-submit's own order: an option, then --conf, then the properties file."""
        stated = dict(option[-1].partition("=")[::2] for option in self.options if option[0] in ("--conf", "-c"))
        stated |= {SETTING_OF[option[0]]: option[-1] for option in self.options if option[0] in SETTING_OF}
        return (self._in_files() | stated).get(key, "")

    def default(self, key: str, value: str) -> None:
        if not self.setting(key):
            self.added[key] = value

    def extend(self, key: str, values: list[str], separator: str = ",") -> None:
        own = self.setting(key)
        if new := [value for value in values if value not in own]:
            self.added[key] = separator.join(filter(None, [own, *new]))

    def command(self, jobs: Path) -> list[str]:
        # An option would win over the --conf that now holds its value too.
        kept = [word for option in self.options if SETTING_OF.get(option[0]) not in self.added for word in option]
        added = [word for key, value in self.added.items() for word in ("--conf", f"{key}={value}")]
        return [
            str(jars.spark_home() / "bin" / "spark-submit"),
            *kept,
            *added,
            str(jobs / f"{self.job}.py"),
            *self.arguments,
        ]


def _add_jars(job: Submission) -> None:
    texts = list(job.arguments)
    for flag, value in pairwise(job.arguments):
        if flag == "--config" and os.path.isfile(value):
            texts.append(Path(value).read_text(errors="replace"))
    own = job.setting("spark.jars.packages") + job.setting("spark.jars")
    packages = [package for package in jars.packages_for(texts) if package.split(":")[1].split("_")[0] not in own]
    if any(
        map(job.setting, ("spark.jars.packages", "spark.jars.repositories", "spark.jars.ivySettings", "spark.jars.ivy"))
    ):
        job.extend("spark.jars.packages", packages)  # one resolution, by the user's rules
    else:
        job.extend("spark.jars", jars.jars_of(packages))


def _add_python(job: Submission, remote_driver: bool) -> None:
    master = job.setting("spark.master") or os.environ.get("MASTER", "local")
    if master.split("[")[0] != "local":  # local workers inherit this checkout's path, and its compiled loops
        job.extend("spark.submit.pyFiles", [str(shipping.code())])
    own_python = job.setting("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON")
    if not remote_driver:
        job.default("spark.pyspark.driver.python", sys.executable)
    if master.startswith("local") and not own_python:
        job.default("spark.pyspark.python", sys.executable)
    elif not own_python:  # whoever names a Python has given it the packages
        job.default("spark.pyspark.python", f"python{sys.version_info.major}.{sys.version_info.minor}")
        job.extend("spark.archives", [f"{shipping.environment(remote_driver)}#{ENVIRONMENT}"])
        job.extend("spark.executorEnv.PYTHONPATH", [ENVIRONMENT], ":")
        if remote_driver:
            job.extend("spark.yarn.appMasterEnv.PYTHONPATH", [ENVIRONMENT], ":")


def command_for(jobs: Path, words: list[str]) -> list[str]:
    job = Submission.parse(words)
    remote_driver = job.setting("spark.submit.deployMode") == "cluster"
    _add_jars(job)
    _add_python(job, remote_driver)
    job.extend("spark.sql.extensions", [SPARK_SETTINGS["spark.sql.extensions"]])
    for key, value in SPARK_SETTINGS.items():
        job.default(key, value)
    for name, value in ONE_THREAD.items():
        job.default(f"spark.executorEnv.{name}", value)
    if (job.setting("spark.master") or "local").split("[")[0] == "local":
        for key in ("driver.memory", "sql.shuffle.partitions", "sql.adaptive.enabled"):
            job.default(f"spark.{key}", LOCAL_SETTINGS[f"spark.{key}"])
    if not remote_driver and "log4j" not in job.setting("spark.driver.extraJavaOptions"):
        job.extend("spark.driver.extraJavaOptions", [LOG_OPTION], " ")
    return job.command(jobs)


if __name__ == "__main__":
    try:
        command = command_for(Path(sys.argv[1]), sys.argv[2:])
    except SidetripError as error:
        print(f"spark-submit.sh: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    os.execve(command[0], command, os.environ | {"SPARK_HOME": str(jars.spark_home())})
