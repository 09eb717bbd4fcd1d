"""`sidetrip report`: one HTML file that needs no network and runs no script."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.util import find_spec

import jinja2

from sidetrip.engine.files import is_remote, located, refuse_to_replace
from sidetrip.engine.reaching import ways_to
from sidetrip.errors import InputError
from sidetrip.report.evidence import Evidence
from sidetrip.report.glossary import day
from sidetrip.report.records import Records
from sidetrip.report.section import Section
from sidetrip.report.verdict import verdict

MARK = '<meta name="generator" content="Sidetrip">'


def _sections(folder: str, user: str | None, now: datetime) -> Iterator[Section]:
    from sidetrip.report import of_evaluation, of_nights, of_results, of_run

    records = Records.of(folder)
    studies = [records.studies[kind] for kind in ("evaluate", "tune") if kind in records.studies]
    is_nightly = records.attempts or records.current_id or not studies
    if is_nightly:
        yield verdict(records, now)
    if user is not None:
        from sidetrip.report.of_user import user_panel

        yield user_panel(folder, user, records.current)
    if evidence := Evidence.latest(records):
        yield of_results.results(evidence)
    if records.current:
        yield of_run.published_lists(folder, records, records.current)
    if is_nightly:
        yield of_nights.nights(records)
    yield from (of_evaluation.evaluation(records, run) for run in studies)


def write_report(folder: str, user: str | None = None, to: str | None = None) -> str:
    if find_spec("matplotlib") is None:
        raise InputError("report needs the `report` extra: pip install '.[report]'")
    path = located(to) if to else f"{located(folder)}/report.html"
    if to and is_remote(path):
        raise InputError("--to takes a local file")
    files, _ = ways_to(path.rpartition("/")[0] or "/")
    refuse_to_replace(files, path, MARK)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("sidetrip", "report"), autoescape=True, trim_blocks=True)
    pages.filters["class_name"] = lambda part: type(part).__name__
    now = datetime.now(UTC)
    written = f"{day(now)} at {now:%H:%M} UTC"
    page = pages.get_template("page.html").render(sections=list(_sections(folder, user, now)), written=written)
    files.write(path, page.encode())
    return path
