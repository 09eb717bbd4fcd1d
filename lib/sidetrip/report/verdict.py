"""The words that open the report: did last night publish, do the lists work, how sure is that, what needs a look."""

from collections.abc import Iterator
from datetime import datetime

from sidetrip.report import attention
from sidetrip.report.comparison import Row
from sidetrip.report.evidence import Call, Evidence, call, chance, spans_zero
from sidetrip.report.glossary import REALISED, Metric, counted, day
from sidetrip.report.publication import publication
from sidetrip.report.records import Records, night_of, variants_of
from sidetrip.report.section import Finding, Section, Tone

TOO_EARLY = "Too early to tell."
POPULAR = "Do the lists beat popular places?"
SHOWING = "Does showing the lists bring visits?"
TONES: dict[Call, Tone] = {Call.AHEAD: "good", Call.BEHIND: "bad"}
PRECISION, GAIN, VISITS, UPLIFT = (REALISED[name] for name in ("precision", "gain", "visits", "uplift"))


def _answer(gap: Row, subject: str, other: str, compared: int, evidence: Evidence) -> tuple[Tone, str]:
    made = call(gap, compared)
    return TONES.get(made, "unsure"), {
        Call.AHEAD: f"Yes: {subject} beat {other}.",
        Call.LEANS_AHEAD: f"Not settled, though {subject} are ahead so far.",
        Call.UNCLEAR: "No clear difference." if evidence.is_full and chance(gap, compared) is not None else TOO_EARLY,
        Call.LEANS_BEHIND: f"Not settled, though {subject} are behind so far.",
        Call.BEHIND: f"No: {subject} do worse than {other}.",
    }[made]


def _how_sure(gap: Row, metric: Metric, unit: str, compared: int, evidence: Evidence) -> str:
    by_chance, made = chance(gap, compared), call(gap, compared)
    if by_chance is None:
        return "There is too little data to say how much of the gap is chance."
    words = f"The gap is {metric.text(gap['value'])} {unit}, with a 95% interval of {metric.interval(gap)}."
    among = f" in one of {compared} comparisons" if compared > 1 else ""
    if spans_zero(gap):
        words += " That includes zero, so it may be chance."
    elif by_chance > 0.5:
        words += f" Chance alone would often give such a gap{among}."
    else:
        odds = "less than 1 time in 1,000" if by_chance < 0.001 else f"about 1 time in {1 / by_chance:.0f}"
        words += f" Chance alone would give such a gap{among} {odds}"
        words += "." if made in TONES else ", which is too often to be sure of a figure that is read every night."
    if made not in TONES and evidence.is_full:
        words += " Waiting will not narrow the interval: that takes more users, or a higher experiment.pooled_nights."
    return words


def _against_popular(evidence: Evidence) -> Finding:
    own, popular, gain = map(evidence.row, ("precision", "popular_precision", "gain"))
    if not own:
        nobody = f"In the {evidence.period}, nobody with a list went to a place that was new to them."
        return Finding(POPULAR, "unsure", TOO_EARLY, [nobody])
    found = (
        f"In the {evidence.period}, users who went anywhere new visited {PRECISION.text(own['value'])} of their list"
    )
    if not (popular and gain):
        interval = f" (95% interval {PRECISION.interval(own)})" if own["low"] is not None else ""
        no_baseline = "That run measured no baseline. The next one to score the lists will."
        return Finding(POPULAR, "unsure", TOO_EARLY, [f"{found}{interval}.", no_baseline])
    details = [
        f"{found}, against {PRECISION.text(popular['value'])} of a list of their region's most popular places.",
        _how_sure(gain, GAIN, "points", 1, evidence),
    ]
    if call(gain) in (Call.AHEAD, Call.LEANS_AHEAD):
        details.append("Nobody was shown the popular list, so the gap includes whatever showing a list does.")
    return Finding(POPULAR, *_answer(gain, "the lists", "popular places", 1, evidence), details)


def _against_reference(evidence: Evidence, name: str, uplift: Row) -> Finding:
    reference, variants, compared = uplift["baseline"], evidence.variants, len(evidence.uplifts)
    is_controlled = variants[reference].hidden and not variants[name].hidden
    other = f"the hidden ones of “{reference}”" if is_controlled else f"those of “{reference}”"
    own, theirs = evidence.visits[name], evidence.visits[reference]
    details = [
        f"In the {evidence.period}, every 1,000 users of “{name}” made {VISITS.text(own['value'])} first visits "
        f"a night to places on their lists. Those of “{reference}”{', who never saw theirs,' * is_controlled} made "
        f"{VISITS.text(theirs['value'])}.",
        _how_sure(uplift, UPLIFT, "visits", compared, evidence),
    ]
    if is_controlled and variants[name].set != variants[reference].set:
        details.append("The two differ in their settings too, so the gap is not the effect of showing alone.")
    if own["k"] != theirs["k"]:
        details.append(f"Their lists have {own['k']} and {theirs['k']} places, and a longer list catches more visits.")
    question = f"Does “{name}” beat {'the control' if is_controlled else f'“{reference}”'}?"
    return Finding(question, *_answer(uplift, f"the lists of “{name}”", other, compared, evidence), details)


def _of_variants(current: Row, evidence: Evidence | None) -> Iterator[Finding]:
    running, is_scored = variants_of(current), bool(evidence and evidence.uplifts and evidence.is_about(current))
    if evidence and is_scored:
        yield from (_against_reference(evidence, name, row) for name, row in evidence.uplifts.items())
    has_control = any(variant.hidden for variant in running.values())
    if len(running) > 1 and not is_scored:
        waiting = "The present variants have not been scored yet. That takes a run with later check-ins."
        yield Finding(SHOWING if has_control else "Do the variants differ?", "unsure", TOO_EARLY, [waiting])
    if not has_control:
        advice = "Users might have gone to these places anyway. A hidden variant, whose users see no list, would tell."
        yield Finding(SHOWING, "plain", "Not measured: there is no control group.", [advice])


def _of_results(records: Records) -> Iterator[Finding]:
    if evidence := Evidence.latest(records):
        yield _against_popular(evidence)
    elif records.current:
        waiting = f"Lists are scored by the next run that has check-ins later than {day(night_of(records.current))}."
        untimed = "The check-ins have no times, so no run can tell which visits came after its lists."
        yield Finding(POPULAR, "unsure", TOO_EARLY, [waiting if records.current["latest_checkin"] else untimed])
    if records.current:
        yield from _of_variants(records.current, evidence)


def _needs_a_look(records: Records, findings: list[Finding]) -> Finding:
    points = [finding.answer.removeprefix("No: ") for finding in findings if finding.tone == "bad"]
    points = [point[0].upper() + point[1:] for point in points] + list(attention.points(records))
    answer = f"{counted(len(points), 'thing')}:" if points else "Nothing."
    return Finding("What needs a look?", "unsure" if points else "good", answer, points=points)


def verdict(records: Records, now: datetime) -> Section:
    findings = [publication(records, now), *_of_results(records)]
    return Section("Verdict", [*findings, _needs_a_look(records, findings)] if records.attempts else findings)
