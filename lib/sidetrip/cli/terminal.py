"""What the commands print. Ids, names and messages are shown as text: never as markup or control codes."""

import json
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sidetrip.progress import Progress
from sidetrip.report.comparison import HEADLINE_METRICS, by_pipeline, cell, legend

UNLIMITED_WIDTH = 10_000


def plain(value: object) -> Text:
    text = "" if value is None else str(value)
    return Text("".join(letter if letter.isprintable() or letter == "\n" else repr(letter)[1:-1] for letter in text))


def _console(stderr: bool = False) -> Console:
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, highlight=False, width=None if terminal else UNLIMITED_WIDTH)


def say(text: str, stderr: bool = False) -> None:
    _console(stderr).print(plain(text), soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1, default=lambda moment: moment.isoformat()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(plain(str(cell).replace("\n", " ") if cell is not None else None) for cell in row))
    if title:
        say(title)
    _console().print(table)
    say("")


class ShownProgress(Progress):
    """A spinner on a terminal, and plain log lines elsewhere."""

    def __init__(self) -> None:
        super().__init__()
        self._spinner = _console(stderr=True).status("") if sys.stderr.isatty() else None

    def began(self, name: str) -> None:
        if self._spinner:
            self._spinner.update(name)
            self._spinner.start()

    def ended(self, name: str, seconds: float | None) -> None:
        if self._spinner:
            self._spinner.stop()
        if seconds is not None:
            when = "" if self._spinner else time.strftime("%Y-%m-%dT%H:%M:%SZ ", time.gmtime())
            say(f"{when}{name}: {seconds:.1f} s", stderr=True)


def print_comparison(metrics: Sequence[dict[str, Any]], k: int) -> None:
    table = by_pipeline(metrics, k)
    shown = [name for name in HEADLINE_METRICS if any(name in row for row in table.values())]

    half = (len(shown) + 1) // 2  # two narrow tables fit a terminal where one does not
    for part in (shown[:half], shown[half:]):
        rows = (
            [name, *(cell(row.get(metric), metric == "precision") for metric in part)] for name, row in table.items()
        )
        print_table([f"pipeline, k = {k}", *part], rows)
    if text := legend(metrics):
        say(f"{text}\n")


def print_summary(folder: str, record: dict[str, Any], metrics: Sequence[dict[str, Any]], progress: Progress) -> None:
    lines = {record["kind"].title(): f"{record['run_id']}, {record['status']} in {record['seconds']} s"}
    if record["kind"] == "rollback":
        lines["Lists"] = f"those of {record['lists_run_id']}"
    if "rows_read" in record:
        parts = {name: record[f"rows_{name}"] for name in ("used", "repeated", "rejected", "left_out")}
        shown = [f"{count:,} {name.replace('_', ' ')}" for name, count in parts.items() if count or name != "left_out"]
        lines["Rows"] = f"{record['rows_read']:,} read = {' + '.join(shown)}"
    if "users_served" in record:
        values = {row["metric"]: row["value"] for row in metrics if not row.get("variant")}
        lines["Users"] = (
            f"{record['users_served']:,} of {record['users']:,} served; {values['served']:.1%} have a full list"
        )
        lines["Lists"] = f"{values['top_up']:.1%} topped up; they cover {values['coverage']:.1%} of the POIs"
        if "churn" in values:
            lines["Lists"] += f"; {values['churn']:.1%} of a list is new"
        if "realised_precision" in values:
            lines["Earlier"] = (
                f"the previous lists had a precision of {values['realised_precision']:.4f}, and the most visited "
                f"places {values['realised_popular_precision']:.4f}; `sidetrip report` says how sure that is"
            )
    lines["Stages"] = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in progress.seconds.items())
    lines["Tables"] = folder
    for label, text in [*lines.items(), *(("Note", note) for note in progress.notes)]:
        say(f"{label:<9}{text}")
