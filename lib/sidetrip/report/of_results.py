"""The report's part on what users did after they got their lists."""

from collections.abc import Iterator

from sidetrip.report import charts
from sidetrip.report.cells import bar, nightly, with_interval
from sidetrip.report.comparison import Row
from sidetrip.report.evidence import Evidence, call
from sidetrip.report.glossary import REALISED, day, terms
from sidetrip.report.records import night_of
from sidetrip.report.section import Chart, Grid, Number, Part, Section, Table, Text

COMPARED = ("precision", "popular_precision", "gain")
INTERVAL = {"Below a figure": "Its 95% interval, the range of true values that fit the data."}
WHY_SO_LOW = (
    "A night's list has about one day in which to be right, and on one day few people try more than one new place. "
    "An offline evaluation gives a list weeks or months of later visits, so its precision is several times higher. "
    "Compare realised precision with the popular places beside it, and never with an evaluation."
)


def _users(row: Row | None) -> Number:
    return Number(f"{row['users']:,}" if row and row["users"] else "")


def _against_popular(evidence: Evidence) -> Table:
    groups: list[tuple[str, str, str | None]] = [
        (f"Last scored night, {day(night_of(evidence.run))}", "realised", None)
    ]
    if evidence.nights > 1:
        groups.insert(0, (f"All {evidence.nights} nights", "pooled", None))
    for name, variant in evidence.variants.items():
        groups.append((f"Variant “{name}”{', hidden' * variant.hidden}", evidence.scope, name))
    rows = []
    for label, scope, of_variant in groups:
        own, popular, gain = (evidence.records.metric(evidence.run, f"{scope}_{name}", of_variant) for name in COMPARED)
        figures = map(with_interval, map(REALISED.__getitem__, COMPARED), (own, popular, gain))
        reading = call(gain, len(evidence.variants) if of_variant else 1).value if gain else "no baseline"
        if own:
            rows.append([label, *figures, reading, _users(own)])
    users = {"Users": "Those who had a list and went anywhere new, counted once for each night."}
    header = ["", *(REALISED[name].title for name in COMPARED), "Reading", "Users"]
    return Table("Against popular places", header, rows, terms(map(REALISED.__getitem__, COMPARED)) | users | INTERVAL)


def _of_variants(evidence: Evidence) -> Table:
    uplifts, rows = evidence.uplifts, []
    references = {row["baseline"] for row in uplifts.values()}
    for name, visits in evidence.visits.items():
        label = name + ", hidden" * evidence.variants[name].hidden
        drawn = bar(visits, evidence.visits.values(), muted=name in references)
        uplift = with_interval(REALISED["uplift"], uplifts.get(name))
        reading = call(uplifts[name], len(uplifts)).value if name in uplifts else "the reference" * (name in references)
        rows.append([label, with_interval(REALISED["visits"], visits), drawn, uplift, reading, _users(visits)])
    meanings = terms([REALISED["visits"], REALISED["uplift"]]) | {
        "Hidden": "A control group: its lists are made and scored but never shown, so its visits came about anyway.",
        "Reading": "Allows for the number of variants compared, and for the report being read every night.",
        "Users": "Those who had a list, counted once for each night.",
    }
    header = ["Variant", "Visits", "", "Uplift", "Reading", "Users"]
    return Table(f"The variants, in the {evidence.period}", header, rows, meanings)


def _charts(evidence: Evidence) -> Iterator[Chart]:
    records = evidence.records
    if len(own := records.by_night("realised_precision")) > 1:
        series = [nightly("the lists, with the 95% interval", own, intervals=True)]
        if popular := records.by_night("realised_popular_precision"):
            series.append(nightly("popular places", popular, is_baseline=True))
        meaning = "Each night alone. A change within the pale bars may be chance."
        yield charts.by_night(REALISED["precision"], series, meaning=meaning)
    so_far = "Each point pools the nights up to it. While its interval crosses zero, it is too early to tell."
    if len(gain := records.by_night("pooled_gain")) > 1:
        title = "Gain over popular places, in points"
        yield charts.by_night(REALISED["gain"], [nightly("", gain, intervals=True)], title, so_far)
    for name, latest in evidence.uplifts.items():
        # Before the present pool, the name may have stood for other settings.
        uplift = dict(list(records.by_night("pooled_uplift", name).items())[-evidence.nights :])
        if len(uplift) > 1:
            title = f"Uplift of “{name}” over “{latest['baseline']}”"
            yield charts.by_night(REALISED["uplift"], [nightly("", uplift, intervals=True)], title, so_far)


def results(evidence: Evidence) -> Section:
    parts: list[Part] = [
        Text("Each run scores the lists before it against the check-ins that have arrived since."),
        _against_popular(evidence),
        Text(WHY_SO_LOW, lead="Why is precision so low?"),
    ]
    if evidence.uplifts:
        parts.append(_of_variants(evidence))
    return Section("What users did", [*parts, Grid(list(_charts(evidence)))])
