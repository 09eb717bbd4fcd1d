"""`sidetrip report`: one HTML file that needs no network and runs no script."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING

import jinja2
import pyarrow.dataset as ds

from sidetrip.engine.files import LocalFiles, is_remote, located, refuse_to_replace
from sidetrip.errors import InputError
from sidetrip.store import reader

if TYPE_CHECKING:
    from sidetrip.report.section import Section

MARK = '<meta name="generator" content="Sidetrip">'


def _sections(folder: str, user: str | None) -> Iterator["Section"]:
    from sidetrip.report import of_evaluation, of_run

    runs, current = reader.runs(folder), reader.current_run_id(folder)
    latest = {run["kind"]: run for run in runs if run["status"] == "done"}
    wanted = [run["run_id"] for run in (*runs[-4 * of_run.MOST_NIGHTS :], *latest.values())] + [current or ""]
    metrics = reader.read(folder, "metrics", ds.field("run_id").isin(wanted)) if latest or current else []
    published = next((run for run in runs if run["run_id"] == current), None)
    if published:
        yield of_run.published_run(folder, published, metrics)
    if user is not None:
        from sidetrip.report.of_user import user_panel

        yield user_panel(folder, user, published)
    for kind in ("evaluate", "tune"):
        if kind in latest:
            yield of_evaluation.evaluation(latest[kind], metrics)
    if current or not latest:
        yield of_run.nights(runs, metrics)


def write_report(folder: str, user: str | None = None, to: str | None = None) -> str:
    if find_spec("matplotlib") is None:
        raise InputError("report needs the `report` extra: pip install '.[report]'")
    path = located(to) if to else f"{located(folder)}/report.html"
    if is_remote(path):
        raise InputError("a report is written to a local file: name one with --to")
    refuse_to_replace(LocalFiles(), path, MARK)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("sidetrip", "report"), autoescape=True, trim_blocks=True)
    LocalFiles().write(path, pages.get_template("page.html").render(sections=list(_sections(folder, user))).encode())
    return path
