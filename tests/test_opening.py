import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest

from sidetrip.signals.opening import EPOCH, MINUTE, are_open, is_readable

OFFICE = "Mo-Fr 09:00-17:00"
PANICS = "(dusk+24:00)-(sunset+10:00)"


def at(clock, day="2024-06-03"):
    """On a Monday, unless the day is given."""
    return datetime.fromisoformat(f"{day} {clock}")


def open_during(text, start, end):
    start, end = (np.array([(moment - EPOCH) // MINUTE]) for moment in (start, end))
    return bool(are_open([text], np.array([0]), start, end)[0])


def open_at(text, moment):
    return open_during(text, moment, moment + MINUTE)


@pytest.mark.parametrize(
    ("text", "moment", "expected"),
    [
        (OFFICE, at("08:59:59"), False),
        (OFFICE, at("09:00"), True),
        (OFFICE, at("16:59:59"), True),
        (OFFICE, at("17:00"), False),
        (OFFICE, at("12:00", "2024-06-02"), False),
        (f" {OFFICE}; ", at("18:00"), False),
        ("Su 22:00-02:00", at("01:30"), True),
        ("Su 22:00-02:00", at("02:00"), False),
        ("24/7; Jun off", at("12:00"), False),
        ("Mo 10:00-12:00 unknown", at("11:00"), True),
        ("Mo 10:00-12:00 unknown", at("13:00"), False),
        ("closed", at("12:00"), False),
    ],
)
def test_open_at(text, moment, expected):
    assert open_at(text, moment) is expected


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("06:00", "09:00", False),
        ("08:00", "10:00", True),
        ("07:59", "09:59", False),
        ("14:00", "23:00", True),
        ("14:01", "23:00", False),
    ],
)
def test_a_place_must_be_open_for_half_of_a_span_or_for_three_hours(start, end, expected):
    assert open_during(OFFICE, at(start), at(end)) is expected


@pytest.mark.parametrize("day", ["2024-06-21", "2024-12-21"])
def test_the_sun_keeps_fixed_hours(day):
    clocks = ("06:59", "07:00", "18:59", "19:00")
    assert [open_at("sunrise-sunset", at(clock, day)) for clock in clocks] == [False, True, True, False]


def test_no_day_is_a_holiday():
    assert open_at(f"{OFFICE}; PH off", at("12:00", "2024-12-25"))
    assert not open_at("PH 10:00-14:00", at("12:00", "2024-12-25"))


@pytest.mark.parametrize(
    "text",
    ["", "9am till late", "24/7\0", "\ud800", "(" * 1000, "Tu off;" * 100_000, PANICS, f"24/7; Jun {PANICS}"],
    ids=lambda text: ascii(text[:20]),
)
def test_unreadable_hours_are_unknown(text):
    assert not is_readable(text)
    assert open_at(text, at("03:00"))
    assert open_during(text, at("03:00"), at("04:00"))


def test_the_library_loads_at_first_use():
    script = "import sys, sidetrip.signals.opening; assert 'opening_hours' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
