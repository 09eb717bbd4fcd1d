#!/usr/bin/env bash
# ./spark-submit.sh [spark-submit options] COMMAND ARGS
#
# Ships this checkout's code and the packages that it needs. They come from PYSPARK_DRIVER_PYTHON if it is set, or else
# from the checkout's .venv, or else from python3: a scheduler's own environment is often the active one.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

python=${PYSPARK_DRIVER_PYTHON:-$root/.venv/bin/python}
[[ -n ${PYSPARK_DRIVER_PYTHON:-} || -x $python ]] || python=python3
if ! "$python" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("deltalake"))'; then
  echo "spark-submit.sh: $python lacks Sidetrip's packages; run setup.sh, or set PYSPARK_DRIVER_PYTHON" >&2
  exit 2
fi
PYTHONPATH=$root/lib${PYTHONPATH:+:$PYTHONPATH} exec "$python" -m sidetrip.cli.submit "$root/jobs" "$@"
