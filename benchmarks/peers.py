"""The default job beside a peer, as whole commands: CSV in, ten unvisited POIs a user out.

python benchmarks/peers.py ENGINE FOLDER...

The peer is MLlib's ALS for the engine `spark`, and `implicit`'s for `sail`. Each folder holds checkins.csv, and may
hold friends.csv. With ONLY=ours or ONLY=peer in the environment, the other is not run.
"""

import os
import sys
import tempfile
from pathlib import Path

from measure import Measured, arguments, friends_option, measure, measure_job, print_header, print_row

PEERS = {"spark": "mllib", "sail": "implicit"}


def peer(engine: str, folder: Path) -> Measured:
    with tempfile.TemporaryDirectory() as out:
        program = Path(__file__).with_name(f"{PEERS[engine]}_als.py")
        return measure(sys.executable, program, folder / "checkins.csv", Path(out, "lists"))


def ours(engine: str, folder: Path) -> Measured:
    return measure_job("run", folder / "checkins.csv", *friends_option(folder), "--engine", engine)


def main(engine: Path, *folders: Path) -> None:
    print_header("Data", "Job", "Seconds", "Peak GB", "Largest Python process, GB")
    for folder in folders:
        for job in (ours, peer):
            if os.environ.get("ONLY", job.__name__) == job.__name__:
                found = job(engine.name, folder)
                name = f"Sidetrip on {engine.name}" if job is ours else PEERS[engine.name]
                print_row(folder.name, name, found.time, f"{found.peak_gb:.1f}", f"{found.python_gb:.1f}")


if __name__ == "__main__":
    main(*arguments(__doc__, 2))
