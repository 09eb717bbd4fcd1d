"""The steps of the default job: their tasks, and the compressed bytes that those get and send on.

python benchmarks/tasks.py FOLDER

It runs on Sail, whose steps are threads of this process and so can be watched. Spark shuffles the same parcels.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from pathlib import Path

from measure import arguments, friends_option, print_header, print_row
from sidetrip import Sidetrip, session
from sidetrip.engine import parcels

Envelope = tuple[int, bytes, str]


def main(folder: Path) -> None:
    seal, deliver, task = parcels.sealed, parcels.Mail.__init__, threading.local()
    sent: defaultdict[str, list[tuple[int, int, int, float]]] = defaultdict(list)

    def weighed(mail: parcels.Mail, address: int, payloads: Mapping[str, Sequence[bytes]]) -> None:
        task.got = sum(len(payload) for of_kind in payloads.values() for payload in of_kind)
        deliver(mail, address, payloads)

    @wraps(seal)  # under its name, it is pickled by reference
    def watched(make: Callable[[], Iterator[parcels.Parcel]]) -> list[Envelope]:
        task.got = 0
        start, envelopes = time.thread_time(), list(seal(make))
        if envelopes:
            sizes = defaultdict(int)
            for _, payload, kind in envelopes:
                sizes[kind] += len(payload)
            seconds = time.thread_time() - start
            sent[max(sizes, key=sizes.get)].append((len(envelopes), sum(sizes.values()), task.got, seconds))
        return envelopes

    parcels.sealed, parcels.Mail.__init__ = watched, weighed
    friends = next(iter(friends_option(folder)[1:]), None)
    with session("sail") as spark, Sidetrip(spark, folder / "checkins.csv", friends=friends) as job:
        job.recommend()
    print_header("Main output", "Tasks", "Parcels sent", "MB sent", "Most MB that one task got", "CPU seconds")
    for kind, tasks in sent.items():
        count, size, got, seconds = zip(*tasks, strict=True)
        print_row(kind, len(tasks), sum(count), round(sum(size) / 1e6), round(max(got) / 1e6), round(sum(seconds)))


if __name__ == "__main__":
    main(*arguments(__doc__, 1))
