"""The refusals that the counters of one input decide, and the line that names its columns."""

import json
from collections.abc import Iterable, Mapping

from sidetrip.engine.counters import Counts, total
from sidetrip.errors import InputError
from sidetrip.ingest.headers import mapped
from sidetrip.ingest.rows import Reading

SWAP_PROOF = 10
ADVICE = {
    "timestamp": "Write ISO 8601 or Unix times, or choose another column with input.columns.timestamp",
    "id": "Export the ids as text. If they are meant as they stand, set input.verbatim_ids = true",
}


def listed(faults: Mapping[str, float]) -> str:
    return ", ".join(f"{reason} ({count:,.0f})" for reason, count in sorted(faults.items(), key=lambda f: -f[1]))


def refuse_faulty(name: str, reading: Reading, counts: Counts) -> None:
    """An input that is empty, swapped or has too many rejected rows."""
    label, limit = reading.label, reading.settings.rejected_share
    read, faults, swap = total(counts[f"read/{label}"]), counts[f"rejected/{label}"], counts[f"swap/{label}"]
    if not read and label not in ("friends", "users", "feedback"):
        raise InputError(f"{name}: no rows")
    varied = len(counts[f"swap latitudes/{label}"]) >= SWAP_PROOF and not swap["wide"]
    if varied or swap.get("curable", 0) > limit * read:
        raise InputError(
            f"{name}: {swap['curable']:,.0f} latitudes are past 90, and a swap with longitude would "
            "cure them: swap the two headers, or set input.columns.latitude and input.columns.longitude"
        )
    if total(faults) > limit * read:
        raise InputError(
            f"{name}: {total(faults):,} of {read:,} rows were rejected, more than input.max_rejected = {limit} "
            f"allows: {listed(faults)}{_example(max(sorted(faults), key=faults.__getitem__), counts, label)}"
        )


def _example(reason: str, counts: Counts, label: str) -> str:
    samples = sorted(sample[1:] for sample in map(json.loads, counts[f"samples/{label}"]) if sample[0] == reason)
    if not samples:
        return ""
    column, headers, value = samples[0]
    advice = ADVICE.get(column.rpartition("_")[2], f"Correct it, or choose another column with input.columns.{column}")
    return f". {advice}. As {column}, it read {' and '.join(map(repr, headers))}, and found {value!r}"


def refuse_unused_mappings(readings: Iterable[Reading], counts: Counts) -> None:
    """A header in `input.columns` that no input has, though one could use it."""
    readings = [reading for reading in readings if counts[f"columns/{reading.label}"]]
    for reading in readings:
        for column, header in mapped(reading.settings).items():
            usable = ("latitude" if column == "point" else column) in reading.role.columns
            if header and usable and column not in counts["mapped columns"]:
                raise InputError(f"no input has the column {header!r}: correct input.columns.{column}")


def columns_note(readings: Iterable[Reading], counts: Counts) -> str:
    """As in "Columns: user_id, poi_id = venue, ...; pois: poi_id = id, ..."."""
    parts = []
    for reading in readings:
        taken = sorted(map(json.loads, counts[f"columns/{reading.label}"]))
        headers = {
            column: [name for one, name in taken if one == column] for column in (*reading.role.columns, "point")
        }
        shown = [c if found == [c] else f"{c} = {' or '.join(found[:3])}" for c, found in headers.items() if found]
        if shown:
            parts.append(("" if reading.label == "checkins" else f"{reading.label}: ") + ", ".join(shown))
    return f"Columns: {'; '.join(parts)}."
