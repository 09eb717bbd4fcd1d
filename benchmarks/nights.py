"""Run consecutive nights of real check-ins with `--as-of`, and list those that a gate holds back.

python benchmarks/nights.py FIRST_DAY NIGHTS CHECKINS --output DIR [OPTIONS OF sidetrip run]

Only a night whose own day is missing from the check-ins should be held. To go on later, give the next day and the same
folder.
"""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from datetime import date, timedelta

import sidetrip
from measure import print_header, print_row
from sidetrip.errors import HeldBack


def main(first: str, nights: str, *arguments: str) -> None:
    print_header("Night", "Why it was held")
    held = 0
    for night in range(int(nights)):
        day = date.fromisoformat(first) + timedelta(days=night)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
            status = sidetrip.call(["run", *arguments, "--as-of", str(day)])
        if status == HeldBack.exit_status:
            held += 1
            print_row(day, errors.getvalue().partition("replaced: ")[2].partition(". Use --force")[0])
        elif status:
            sys.exit(f"{day}: {errors.getvalue()}")
    print(f"\n{held} of {nights} nights were held.")


if __name__ == "__main__":
    if len(sys.argv) < 4 or "--help" in sys.argv:
        sys.exit(__doc__)
    main(*sys.argv[1:])
