"""The report's part on an evaluation or a search."""

from collections.abc import Iterator

from sidetrip.report import panels
from sidetrip.report.cells import bar
from sidetrip.report.comparison import SIGNIFICANT, Row, by_pipeline
from sidetrip.report.glossary import EVALUATED, counted, day, terms
from sidetrip.report.panels import Comparison, is_trial
from sidetrip.report.records import Records, config_of, notes_of
from sidetrip.report.section import Finding, Fold, Number, Part, Section, Table, Text

MOST_PIPELINES = 60
TABLES = {
    "Accuracy": ("precision", "precision_top_up", "precision_with_list", "recall", "f", "ndcg", "served"),
    "Variety": ("ild", "ild_confirmed", "serendipity", "ild_geo", "divcat", "coverage", "fidelity"),
    "Queries": ("query_hit_rate", "query_hit_rate_popular"),
}


def _differs(row: Row, compared: int = 1) -> bool:
    return row["p_value"] is not None and row["p_value"] * compared < SIGNIFICANT


def _cells(metric: str, row: Row | None, table: Comparison) -> list[object]:
    if row is None:
        return [Number("")]
    text = EVALUATED[metric].text(row["value"]) + ("*" if _differs(row) else "\N{FIGURE SPACE}")
    if metric != "precision":
        return [Number(text)]
    drawn = bar(row, (rows["precision"] for rows in table.values()), muted=row["pipeline"] == row["baseline"])
    return [Number(text, EVALUATED[metric].interval(row)), drawn]


def _says_more(metric: str, table: Comparison) -> bool:
    """Whether a column has any figures, and does not only repeat precision or show zeros."""
    rows = [rows for rows in table.values() if metric in rows]
    if metric == "precision_with_list":
        return any(row[metric]["value"] > 1.01 * row["precision"]["value"] for row in rows)
    return any(row[metric]["value"] for row in rows) if metric == "precision_top_up" else bool(rows)


def _tables(table: Comparison) -> Iterator[Table]:
    baselines = " or ".join(dict.fromkeys(f"“{rows['precision']['baseline']}”" for rows in table.values()))
    star = {"*": f"Differs from its baseline, {baselines}: p < {SIGNIFICANT} in a paired t-test of that figure alone."}
    for caption, metrics in TABLES.items():
        if shown := [metric for metric in metrics if _says_more(metric, table)]:
            header = ["Pipeline", *(EVALUATED[metric].title for metric in shown)]
            if "precision" in shown:
                header.insert(2, "with its 95% interval")
            rows = [
                [name, *(cell for metric in shown for cell in _cells(metric, found.get(metric), table))]
                for name, found in table.items()
            ]
            yield Table(caption, header, rows, terms(EVALUATED[metric] for metric in shown) | star)


def _summary(table: Comparison) -> Finding:
    precision = {name: rows["precision"] for name, rows in table.items()}
    best = max(precision.values(), key=lambda row: row["value"])
    answer = f"“{best['pipeline']}” scored highest, with {EVALUATED['precision'].text(best['value'])}."
    rivals = [row for name, row in precision.items() if row["baseline"] != name and row["baseline"] in precision]
    gaps = [row["value"] - precision[row["baseline"]]["value"] for row in rivals if _differs(row, len(rivals))]
    ahead = sum(gap > 0 for gap in gaps)
    counts = {"clearly ahead": ahead, "clearly behind": len(gaps) - ahead, "too close to tell": len(rivals) - len(gaps)}
    found = ", ".join(f"{count} {words}" for words, count in counts.items() if count)
    details = [f"Against their baselines, and allowing for how many were compared: {found}."] if rivals else []
    return Finding("Which pipeline is the most precise?", "plain", answer, details)


def evaluation(records: Records, run: Row) -> Section:
    metrics, k, is_search = records.metrics(run), config_of(run)["k"], run["kind"] == "tune"
    table = by_pipeline(metrics, k)
    named = [name for name in table if not is_trial(name)]
    listed = {name: table[name] for name in named[:MOST_PIPELINES]}
    users = max(rows["precision"]["users"] or 0 for rows in table.values())
    whom = counted(users, "user") if users else "the users"  # a search records no counts
    about = (
        f"On {day(run['started'])}, lists of {k} places were made for {whom} from their earlier "
        f"check-ins, and scored on later ones that were held back{' for tuning' * is_search}. Nobody saw these lists. "
        f"Run {run['run_id']}."
    )
    if len(named) > len(listed):
        about += f" These are the first {len(listed)} of {len(named)} pipelines; the metrics table has all."
    # The winner of a search was picked on these very check-ins, so a test of it would flatter it.
    parts: list[Part] = [Text(about)] if is_search else [_summary(listed), Text(about)]
    parts += [*_tables(listed), panels.trade_offs(table if is_search else listed)]
    parts += [*panels.sweeps(listed), *panels.by_k(listed, metrics)]
    if not is_search and notes_of(run):
        parts.append(Fold("The evaluation's notes", list(map(Text, notes_of(run)))))
    return Section("Search" if is_search else "Offline evaluation", parts)
