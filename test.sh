#!/usr/bin/env bash
# ./test.sh [pytest options]: run the tests. `./test.sh -m slow` runs those with kills, clusters, S3 and old versions.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
./setup.sh dev

exec .venv/bin/python -m pytest "$@"
