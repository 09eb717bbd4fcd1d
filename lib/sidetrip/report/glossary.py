"""Each metric's name and definition in plain words, and how figures and dates are written."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from sidetrip.report.comparison import Row


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    scale: float = 100
    decimals: int = 1
    unit: str = "%"
    is_gap: bool = False

    def text(self, value: float) -> str:
        number = f"{value * self.scale:{'+' * (self.is_gap and value != 0)},.{self.decimals}f}"
        return number.replace("-", "\N{MINUS SIGN}") + self.unit

    def interval(self, row: Row) -> str:
        """Only a gap can be below zero, whatever the normal approximation says."""
        if row["low"] is None:
            return ""
        return f"{self.text(row['low'] if self.is_gap else max(row['low'], 0))} to {self.text(row['high'])}"


def _number(title: str, meaning: str, decimals: int, scale: float = 1, is_gap: bool = False) -> Metric:
    return Metric(title, meaning, scale, decimals, "", is_gap)


OF_LISTS = {
    "served": Metric("Full lists", "The share of users whose list has all its places."),
    "with_list": Metric("Any list", "The share of users who got at least one place."),
    "top_up": Metric("Topped up", "The share of listed places that are popular fill-ins, where the model had too few."),
    "coverage": Metric("Coverage", "The share of all places that are in somebody's list."),
    "churn": Metric("Churn", "The share of a user's list that was not in their previous one."),
    "shelf_served": Metric("Full shelves", "The share of users for whom the shelf has all its places."),
    "ild": _number("Spread over the day (ILD)", "How much a list's places differ in their busy hours; 0 is alike.", 3),
    "ild_geo": _number("Km apart", "The mean distance between two places of a list.", 1),
    "divcat": _number("Categories", "How many different categories a list has.", 1),
    "category_coverage": Metric("Category coverage", "The share of all categories that are in somebody's list."),
}
OF_RUNS = {
    "users_served": _number("Users served", "The users who got a list.", 0),
    "rows_used": _number("Check-ins used", "The check-ins that the lists were made from.", 0),
    "seconds": _number("Run time", "Seconds from start to end.", 0),
}
REALISED = {
    "precision": Metric(
        "Realised precision",
        "The share of a list's places that the user then visited, among users who went anywhere new.",
        decimals=2,
    ),
    "popular_precision": Metric(
        "Popular places",
        "The baseline: the same for the most visited places of the user's region that they had not been to, "
        "on the same users and days.",
        decimals=2,
    ),
    "gain": _number("Gain", "Realised precision minus that of popular places, in percentage points.", 2, 100, True),
    "visits": _number(
        "Visits",
        "First visits to listed places for every 1,000 users with a list, each night, whether they went out or not.",
        1,
        1000,
    ),
    "uplift": _number("Uplift", "A variant's visits minus those of the variant it is compared with.", 1, 1000, True),
}
EVALUATED = OF_LISTS | {
    "precision": Metric("Precision", "The share of a list's places that the user visited later.", decimals=2),
    "precision_top_up": Metric("From the top-up", "The part of precision that popular fill-ins earned.", decimals=2),
    "precision_with_list": Metric("Precision with a list", "Precision among the users who got a list.", decimals=2),
    "recall": Metric("Recall", "The share of a user's later new places that were in the list.", decimals=2),
    "f": Metric("F-measure", "The harmonic mean of precision and recall.", decimals=2),
    "ndcg": _number("NDCG", "From 0 to 1, and higher when the visited places stand near the top of the list.", 4),
    "ild_confirmed": _number("ILD, confirmed", "The spread over the day, by the hours of later visits.", 3),
    "serendipity": Metric("Serendipity", "The share of places that were visited and suit unusual hours.", decimals=2),
    "fidelity": Metric("Fidelity", "The share of a list that users with places in common have visited."),
    "query_hit_rate": Metric("Query hits", "How often a later visit was among the answers to a query near it."),
    "query_hit_rate_popular": Metric("Query hits, popular", "The same for the most visited places in reach."),
}


def terms(metrics: Iterable[Metric]) -> dict[str, str]:
    return {metric.title: metric.meaning for metric in metrics}


def day(moment: date) -> str:
    return f"{moment.day} {moment:%b %Y}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
