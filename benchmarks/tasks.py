"""What each step of the default job sends on: its tasks, their bytes and their seconds.

python benchmarks/tasks.py FOLDER

It runs on Sail, whose steps are threads of this process and so can be watched. Spark shuffles the same parcels.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path

from measure import arguments, friends_option, print_header, print_row
from sidetrip import Sidetrip, session
from sidetrip.engine import parcels

Envelope = tuple[int, bytes, str]


def main(folder: Path) -> None:
    seal = parcels.sealed
    sent: defaultdict[str, list[tuple[int, int, float]]] = defaultdict(list)

    @wraps(seal)  # under its name, it is pickled by reference
    def watched(make: Callable[[], Iterator[parcels.Parcel]]) -> list[Envelope]:
        start, envelopes = time.thread_time(), list(seal(make))
        if envelopes:
            sizes = defaultdict(int)
            for _, payload, kind in envelopes:
                sizes[kind] += len(payload)
            sent[max(sizes, key=sizes.get)].append((len(envelopes), sum(sizes.values()), time.thread_time() - start))
        return envelopes

    parcels.sealed = watched
    friends = next(iter(friends_option(folder)[1:]), None)
    with session("sail") as spark, Sidetrip(spark, folder / "checkins.csv", friends=friends) as job:
        job.recommend()
    print_header("Main output", "Tasks", "Parcels", "MB", "Largest task, MB", "CPU seconds")
    for kind, tasks in sent.items():
        count, size, seconds = zip(*tasks, strict=True)
        print_row(kind, len(tasks), sum(count), round(sum(size) / 1e6), round(max(size) / 1e6), round(sum(seconds)))


if __name__ == "__main__":
    main(*arguments(__doc__, 1))
