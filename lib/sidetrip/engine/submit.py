"""Build the spark-submit command: the user's own options, and what the job needs added to them."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sidetrip.engine import installation, jars, parcel, shipping
from sidetrip.engine.launch import LOCAL_SETTINGS, LOG_OPTION, ONE_THREAD, SPARK_SETTINGS
from sidetrip.errors import InputError

JOBS = ("run", "evaluate", "tune", "rollback", "erase", "readmit")
VIEWS = ("status", "runs", "show", "report", "export")
"""These stay on this machine whatever the options say, and take from them only the way to the storage."""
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
    extras: list[str] = field(default_factory=list)
    """Those of `shipping.EXTRA_PACKAGES` that the job uses."""

    @classmethod
    def parse(cls, words: list[str]) -> "Submission":
        options: list[tuple[str, ...]] = []
        while words and words[0].startswith("-"):
            if words[0] in SWITCHES or (words[0].startswith("--") and "=" in words[0]):
                option, words = words[0].split("=", 1), words[1:]
            else:
                option, words = words[:2], words[2:]
            options.append(tuple(option))
        if not words or words[0] not in (*JOBS, *VIEWS):
            raise InputError(f"usage: spark-submit.sh [spark-submit options] {'|'.join([*JOBS, *VIEWS])} ARGS")
        here = {"spark.master": "local[1]", "spark.submit.deployMode": "client"} if words[0] in VIEWS else {}
        return cls(options, words[0], words[1:], here)

    def setting(self, key: str) -> str:
        """What is added, or else by spark-submit's own order: an option, then --conf, then the properties file."""
        named = [Path(option[1]) for option in self.options if option[0] == "--properties-file"]
        defaults = [installation.defaults_file()] * (not named or ("--load-spark-defaults",) in self.options)
        stated = installation.settings_in([*defaults, *named])
        stated |= dict(option[-1].partition("=")[::2] for option in self.options if option[0] in ("--conf", "-c"))
        stated |= {SETTING_OF[option[0]]: option[-1] for option in self.options if option[0] in SETTING_OF}
        return (stated | self.added).get(key, "")

    @property
    def master(self) -> str:
        return installation.master_or_default(self.setting("spark.master"))

    @property
    def is_local(self) -> bool:
        return installation.is_local(self.master)

    @property
    def has_remote_driver(self) -> bool:
        return (self.setting("spark.submit.deployMode") or os.environ.get("DEPLOY_MODE")) == "cluster"

    def default(self, key: str, value: str) -> None:
        if not self.setting(key):
            self.added[key] = value

    def extend(self, key: str, values: Sequence[str], separator: str = ",") -> None:
        own = self.setting(key)
        if new := [value for value in values if value not in own]:
            self.added[key] = separator.join(filter(None, [own, *new]))

    def ship(self, archive: Path, folder: str) -> None:
        """YARN takes `spark.archives` in place of its own setting, and in client mode unpacks them twice."""
        by_yarn = self.master == "yarn" and not self.setting("spark.archives")
        self.extend("spark.yarn.dist.archives" if by_yarn else "spark.archives", [f"{archive.as_uri()}#{folder}"])

    @property
    def driver_variables(self) -> str:
        """The prefix of the settings that make a remote driver's environment."""
        return "spark.kubernetes.driverEnv" if self.master.startswith("k8s:") else "spark.yarn.appMasterEnv"

    def command(self, jobs: Path) -> list[str]:
        # An option would win over the --conf that now holds its value too.
        kept = [word for option in self.options if SETTING_OF.get(option[0]) not in self.added for word in option]
        added = [word for key, value in self.added.items() for word in ("--conf", f"{key}={value}")]
        program = [str(jobs / "view.py"), self.job] if self.job in VIEWS else [str(jobs / f"{self.job}.py")]
        return [str(installation.spark_home() / "bin" / "spark-submit"), *kept, *added, *program, *self.arguments]


def _add_jars(job: Submission, paths: Sequence[str]) -> None:
    own = job.setting("spark.jars.packages") + job.setting("spark.jars")
    packages = [package for package in jars.packages_for(paths) if package.split(":")[1].split("_")[0] not in own]
    job.extend("spark.jars.packages", packages)


def _add_python(job: Submission) -> None:
    if not job.is_local:  # local workers inherit this checkout's path, and its compiled loops
        job.extend("spark.submit.pyFiles", [shipping.code().as_uri()])
    if not job.has_remote_driver:
        job.default("spark.pyspark.driver.python", sys.executable)
    if job.setting("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON"):
        return  # whoever names a Python has given it the packages
    if job.is_local or job.master.startswith("local-cluster"):  # whose workers are on this machine too
        job.default("spark.pyspark.python", sys.executable)
        return
    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    job.default("spark.pyspark.python", python)
    job.ship(shipping.environment(job.has_remote_driver, job.extras), ENVIRONMENT)
    job.extend("spark.executorEnv.PYTHONPATH", [ENVIRONMENT], ":")
    if job.has_remote_driver:
        job.default("spark.pyspark.driver.python", python)
        job.extend(f"{job.driver_variables}.PYTHONPATH", [ENVIRONMENT], ":")


def command_for(job: Submission, jobs: Path, paths: Sequence[str] = (), inputs: Path | None = None) -> list[str]:
    """`paths` are all that the job reads or writes, and `inputs` is an archive made by `parcel.pack`."""
    _add_jars(job, paths)
    _add_python(job)
    if inputs:
        job.ship(inputs, parcel.FOLDER)
    job.extend("spark.sql.extensions", [SPARK_SETTINGS["spark.sql.extensions"]])
    for key, value in SPARK_SETTINGS.items():
        job.default(key, value)
    for name, value in ONE_THREAD.items():
        job.default(f"spark.executorEnv.{name}", value)
    if job.is_local:
        for key in ("driver.memory", "sql.shuffle.partitions", "sql.adaptive.enabled"):
            job.default(f"spark.{key}", LOCAL_SETTINGS[f"spark.{key}"])
    if job.has_remote_driver:
        job.default("spark.yarn.maxAppAttempts", "1")  # YARN would run a held or refused job again
    elif "log4j" not in job.setting("spark.driver.extraJavaOptions"):
        job.extend("spark.driver.extraJavaOptions", [LOG_OPTION], " ")
    return job.command(jobs)
