"""The report's part on what users did after they got their lists."""

from collections.abc import Iterator

from sidetrip.report import charts
from sidetrip.report.cells import bar, nightly, with_interval
from sidetrip.report.comparison import Row
from sidetrip.report.evidence import Evidence, call
from sidetrip.report.glossary import REALISED, counted, day, terms
from sidetrip.report.records import night_of
from sidetrip.report.section import Chart, Grid, Labelled, Number, Part, Section, Table, Text

COMPARED = ("precision", "popular_precision", "gain")
HOW_TO_READ = {
    "Below a figure": "Its 95% interval, the range of true values that fit the data.",
    "Reading": "Allows for the number of variants compared, and for the report being read every night.",
    "User-nights": "Each user counts once for each night on which they were measured.",
}
WHY_SO_LOW = (
    "A night's list has about one day in which to be right, and on one day few people try more than one new place. "
    "An offline evaluation gives a list weeks or months of later visits, so its precision is several times higher. "
    "Compare realised precision with the popular places beside it, and never with an evaluation."
)


def _users(row: Row) -> str:
    return counted(row["users"] or 0, "user" if (row["nights"] or 1) == 1 else "user-night")


def _gap(name: str, row: Row | None, compared: int) -> list[object]:
    return [with_interval(REALISED[name], row), call(row, compared).value if row else "no baseline"]


def _against_popular(evidence: Evidence) -> Table:
    groups: dict[str, tuple[str, str | None]] = {"All shown lists": (evidence.scope, None)}
    for name, variant in evidence.variants.items():
        groups[f"Variant “{name}”{', hidden' * variant.hidden}"] = evidence.scope, name
    if evidence.nights > 1:
        groups[f"All shown lists, on {day(night_of(evidence.run))} alone"] = "realised", None
    rows = []
    for label, (scope, name_of) in groups.items():
        own, popular, gain = (evidence.records.metric(evidence.run, f"{scope}_{name}", name_of) for name in COMPARED)
        if own:
            precisions = (with_interval(REALISED["precision"], row) for row in (own, popular))
            compared = len(evidence.variants) if name_of else 1
            rows.append([Labelled(label, _users(own)), *precisions, *_gap("gain", gain, compared)])
    metrics = [REALISED[name] for name in COMPARED]
    header = ["", *(metric.title for metric in metrics), "Reading"]
    return Table(f"Against popular places, in the {evidence.period}", header, rows, terms(metrics) | HOW_TO_READ)


def _of_variants(evidence: Evidence) -> Table:
    uplifts, rows = evidence.uplifts, []
    for name, visits in evidence.visits.items():
        label = Labelled(name + ", hidden" * evidence.variants[name].hidden, _users(visits))
        drawn = bar(visits, evidence.visits.values(), muted=name not in uplifts)
        gap = _gap("uplift", uplifts[name], len(uplifts)) if name in uplifts else [Number(""), "the reference"]
        rows.append([label, with_interval(REALISED["visits"], visits), drawn, *gap])
    meanings = terms([REALISED["visits"], REALISED["uplift"]])
    if any(variant.hidden for variant in evidence.variants.values()):
        meanings["Hidden"] = "A control group: its lists are scored but never shown, so its visits came about anyway."
    header = ["Variant", "Visits", "", "Uplift", "Reading"]
    return Table(f"The variants, in the {evidence.period}", header, rows, meanings)


def _charts(evidence: Evidence) -> Iterator[Chart]:
    records = evidence.records
    if len(own := records.by_night("realised_precision")) > 1:
        series = [nightly("the lists, with the 95% interval", own, intervals=True)]
        if popular := records.by_night("realised_popular_precision"):
            series.append(nightly("popular places", popular, is_baseline=True))
        meaning = "Each night alone. A change within the pale bars may be chance."
        yield charts.by_night(REALISED["precision"], series, meaning=meaning)
    so_far = "Each point pools the nights up to it. A gap whose pale bar crosses zero may be chance."
    if len(gain := records.by_night("pooled_gain")) > 1:
        title = "Gain over popular places, in points"
        yield charts.by_night(REALISED["gain"], [nightly("", gain, intervals=True)], title, so_far)
    for name, latest in evidence.uplifts.items():
        # Before the present pool, the name may have stood for other settings.
        uplift = dict(list(records.by_night("pooled_uplift", name).items())[-evidence.nights :])
        if len(uplift) > 1:
            title = f"Uplift of “{name}” over “{latest['baseline']}”, in visits for 1,000 users"
            yield charts.by_night(REALISED["uplift"], [nightly("", uplift, intervals=True)], title, so_far)


def results(evidence: Evidence) -> Section:
    parts: list[Part] = [
        Text("Each run scores the lists before it against the check-ins that have arrived since."),
        _against_popular(evidence),
        Text(WHY_SO_LOW, lead="Why is precision so low?"),
    ]
    if evidence.uplifts:
        parts.append(_of_variants(evidence))
    drawn = list(_charts(evidence))
    return Section("What users did", [*parts, Grid(drawn, across=4 if len(drawn) % 4 == 0 else 3)])
