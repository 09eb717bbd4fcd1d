"""The program behind spark-submit.sh: check the job's arguments here, and hand them to spark-submit."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from typer.main import get_command

from sidetrip.cli.main import app
from sidetrip.cli.options import config_from
from sidetrip.cli.terminal import say
from sidetrip.config.settings import Location
from sidetrip.engine import installation, parcel, temporary
from sidetrip.engine.files import LocalFiles, located
from sidetrip.errors import SidetripError

INPUTS = ("checkins", "config", "file")
"""The commands' parameters that name an input and are not settings."""
FOLDERS = ("output", "folder")


def _options_of(name: str, arguments: list[str]) -> dict[str, Any]:
    """As the job will read them. It prints a mistake, or the help, itself."""
    commands: Any = get_command(app)
    command, options = commands.commands[name], {}
    command.callback = lambda **given: options.update(given)
    try:
        command.main(list(arguments), f"spark-submit.sh {name}")
    except SystemExit:
        if not options:
            raise
    return options


def _locations(settings: BaseModel) -> Iterator[str]:
    """The value of every setting that is declared a `Location`."""
    for name, value in settings:
        if isinstance(value, BaseModel):
            yield from _locations(value)
        elif value and Location in get_args(type(settings).model_fields[name].annotation):
            yield value


def _extras_of(name: str, config: BaseModel) -> list[str]:
    """A filter may be named by the run, a variant or a pipeline to evaluate, so any mention of it counts."""
    wanted = {"tune": name == "tune", "novel": "novel" in config.model_dump_json(exclude_defaults=True)}
    return [extra for extra, is_used in wanted.items() if is_used]


def _small_files(inputs: list[str]) -> Iterator[str]:
    for path in filter(os.path.isabs, inputs):
        files = LocalFiles().under(path) or []
        if any("/_delta_log/" in file.path for file in files):  # only Spark reads a table, and where it lies
            continue
        if sum(file.size for file in files) <= parcel.MAX_BYTES:
            yield from (file.path for file in files)
        else:
            size = f"over {parcel.MAX_BYTES >> 20} MB"
            say(f"spark-submit.sh: {path} has {size} and is not sent: every node must have it there", stderr=True)


def _with_sent_config(arguments: list[str], config: str) -> list[str]:
    """Of two `--config` options, the later holds."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], "--config", parcel.COPIES + located(config), *arguments[end:]]


def command_for(jobs: Path, words: list[str]) -> list[str]:
    from sidetrip.engine import submit

    job = submit.Submission.parse(words)
    options = _options_of(job.job, job.arguments)
    inputs = [located(options[name]) for name in INPUTS if options.get(name)]
    if job.job in submit.JOBS:
        config = config_from(options)
        inputs += _locations(config)
        job.extras = _extras_of(job.job, config)
    paths = [*inputs, *(located(options[name]) for name in FOLDERS if name in options)]
    if not job.has_remote_driver:
        return submit.command_for(job, jobs, paths)
    archive = Path(temporary.private_folder(), "inputs.tar")
    parcel.pack(_small_files(inputs), archive)
    if options["config"]:
        job.arguments = _with_sent_config(job.arguments, options["config"])
    return submit.command_for(job, jobs, paths, archive)


def main(jobs: str, *words: str) -> None:
    try:
        installation.spark_version()
        installation.prefer_its_pyspark()
        temporary.sweep()
        command = command_for(Path(jobs), list(words))
    except SidetripError as error:
        say(f"spark-submit.sh: {error}", stderr=True)
        sys.exit(error.exit_status)
    variables = os.environ | {"SPARK_HOME": str(installation.spark_home())}
    if not any(f"#{parcel.FOLDER}" in word for word in command):
        os.execve(command[0], command, variables)
    # This process stays, to remove the archive of the inputs as it exits.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(subprocess.call(command, env=variables))


if __name__ == "__main__":
    main(*sys.argv[1:])
