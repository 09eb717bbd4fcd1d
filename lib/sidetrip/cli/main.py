"""The entry point: commands, and errors as messages with an exit status."""

import os
import signal
import sys
from collections.abc import Sequence

import typer

from sidetrip.cli import jobs, views
from sidetrip.cli.terminal import say
from sidetrip.engine import installation
from sidetrip.errors import InputError, SidetripError, summary_of
from sidetrip.store import interruption
from sidetrip.version import __version__

INTERRUPTED = 130
"""The status that Typer gives for a KeyboardInterrupt."""

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (*jobs.COMMANDS, *views.COMMANDS):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"sidetrip {__version__}")
        raise typer.Exit


@app.callback()
def sidetrip(_: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version.")) -> None:
    """Turn location check-ins into place recommendations, published as Delta tables.

    Exit status: 0 done; 2 bad arguments, config or input; 3 held back by a gate; 1 anything else.
    """


def call(arguments: Sequence[str]) -> int:
    """Run one command in this process, on the active Spark session if there is one. Gives its exit status."""
    try:
        app(list(map(str, arguments)), prog_name="sidetrip")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 1
    except Exception as error:
        if os.environ.get("SIDETRIP_TRACEBACK"):
            raise
        if isinstance(error, ModuleNotFoundError) and error.name == "pyspark":
            error = InputError(installation.NEEDS_EXTRA)
        known = isinstance(error, SidetripError)
        say(
            f"sidetrip: {summary_of(error)}" + ("" if known else "\nSIDETRIP_TRACEBACK=1 shows the trace."), stderr=True
        )
        return error.exit_status if isinstance(error, SidetripError) else 1
    return 0


def main(*first: str) -> None:
    """The `sidetrip` program. A job file gives its command as `first`."""
    for number in interruption.SIGNALS:
        signal.signal(number, interruption.stop)
    installation.prefer_its_pyspark()
    status = call([*first, *sys.argv[1:]])
    if status == INTERRUPTED:
        sys.exit("sidetrip: stopped by a signal")
    sys.exit(status)
