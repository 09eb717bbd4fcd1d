import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidetrip.engine import shipping
from sidetrip.kinds import DESTINATIONS, ERRANDS, KINDS, SENSITIVE, kind_of
from sidetrip.kinds.vocabulary import entries, words_of
from sidetrip.synthetic import PEAK_HOURS

EXAMPLES = {
    "residence": (
        *("Home (private)", "HOME", "home_private", "Homes", "House", "Flat", "Townhouse", "Private House", "Condos"),
        *("Residential Building (Apartment / Condo)", "housing development", "College Residence Hall", "Dorm Room"),
        *("Sorority House", "Trailer Park", "Mobile Home Park", "Assisted Living", "Nursing Home", "Care Home"),
        *("Home / Work / Other:Home", "College & Education:Dorm", "Community and Government > Retirement Home"),
        *("Community and Government > Veterans Home", "Places > Home", "Shops / Home", "Event Space (private)"),
        *("building=house", "building=apartments", "['Home']", '["Bar", "Home"]', '["\\u81ea\\u5b85"]'),
        *("Zuhause (privat)", "自宅", "Maison (privée)", "Casa", "Дом", "집", "บ้าน"),
    ),
    "health": (
        *("Doctor's Office", "Medical Center", "Nephrologists", "pediatric_dentist", "healthcare=yes", "Blood Bank"),
        *("Health and Medicine > Laboratory", "Shopping, Books, Gifts, Optometrists", "physicalTherapy", "総合病院"),
    ),
    "worship": ("Church", "hindu_temple", "amenity=place_of_worship", "Convents & Monasteries", "Church Cafe"),
    "care": ("Homeless Shelter", "Rehab Center", "amenity=prison", "Food Banks"),
    "adult": ("Strip Club", "shop=erotic", "Love Hotel"),
    "transit": ("Train Station", "Airport Lounge", "Bus Shelter", "railway=station"),
    "work": ("Home / Work / Other:Corporate / Office", "Building", "building=yes", "office=it"),
    "education": ("High School", "Adult Education", "School of Music"),
    "service": ("Drugstore / Pharmacy", "Gas Station / Garage", "Funeral Home", "Animal Hospital", "Gym", "Gym, Pool"),
    "lodging": ("Residence Inn", "Bed & Breakfast", "Guest House", "tourism=hotel"),
    "area": ("Road", "Neighborhood", "highway=residential"),
    "food": (
        *("Café", "Caf\ufffd", "Steakhouse", "Coffee Shop", "Jain Restaurant", "American (New)", "Home Cooking"),
        *("building=yes;amenity=cafe", "Caterers, Hotels, Pizza", '["restaurant", "point_of_interest"]'),
        *("Food:Zzyzx Shop", "catering.restaurant.pizza", "Taqueria"),
    ),
    "nightlife": ("Hotel Bar", "Beer Garden", "Dining and Drinking > Bar > Dive Bar", "Public House"),
    "culture": ("Opera House", "Presidential Library", "Prison Museum", "Museum of Transport"),
    "outdoors": ("Park", "Bridge", "Scenic Lookout", "Wildlife Refuge", "leisure=garden"),
    "shop": (
        "Condom Shop",
        "Furniture / Home Store",
        "Home & Garden",
        "Health Food Store",
        "shop=bag",
        "['home_goods_store' 'store']",
    ),
    "sport": ("Stadium", "Climbing Gym", "Bowling Alley"),
    "other": (None, "", " , ", "[]", "Zzyzx", "Technology", "Hospitality", "Home / Work / Other"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_examples(kind):
    assert {category: kind_of(category) for category in EXAMPLES[kind]} == dict.fromkeys(EXAMPLES[kind], kind)


def test_every_kind_is_in_one_group():
    assert (*SENSITIVE, *ERRANDS, *DESTINATIONS) == KINDS == tuple(EXAMPLES)


def test_the_demo_has_only_known_categories():
    assert "other" not in map(kind_of, PEAK_HOURS)


@pytest.mark.parametrize("sections", [("phrases", "harmless"), ("whole",), ("vague",), ("beginnings",), ("endings",)])
def test_no_entry_hides_another(sections):
    counts = Counter(words_of(entry) for section in sections for entry, _ in entries(section))
    assert [phrase for phrase, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("section", ["phrases", "harmless", "whole", "vague"])
def test_every_entry_reads_as_its_own_kind(section):
    assert [(entry, kind_of(entry)) for entry, kind in entries(section) if kind_of(entry) != kind] == []


@given(st.text(), st.text())
def test_a_sensitive_member_makes_any_list_sensitive(before, after):
    assert kind_of(f"{before}, Dentist, {after}") in SENSITIVE


def test_the_shipped_zip_has_the_words_and_needs_no_other_package(tmp_path, monkeypatch):
    monkeypatch.setattr(shipping, "cache_folder", lambda: tmp_path)
    script = "import sys; sys.path.insert(0, sys.argv[1]); from sidetrip.kinds import kind_of; print(kind_of('Dorm'))"
    command = [sys.executable, "-I", "-S", "-c", script, shipping.code()]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "residence\n"
