#!/usr/bin/env bash
# ./demo.sh [options of `sidetrip run`]: run the job on synthetic check-ins in demo/, and print two users' lists.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
./setup.sh

.venv/bin/sidetrip generate demo/checkins.csv --friends demo/friends.csv
.venv/bin/sidetrip run demo/checkins.csv --friends demo/friends.csv --output demo/out "$@"
echo
.venv/bin/sidetrip show demo/out --user synthetic-user-1 --user synthetic-user-2
