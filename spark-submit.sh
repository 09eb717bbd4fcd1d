#!/usr/bin/env bash
# ./spark-submit.sh [spark-submit options] run|evaluate|tune|rollback ARGS
#
# Ships this checkout's code, and the packages that it needs, from the Python environment in use.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

python=${PYSPARK_DRIVER_PYTHON:-python3}
if [[ -z ${PYSPARK_DRIVER_PYTHON:-}${VIRTUAL_ENV:-} && -x $root/.venv/bin/python ]]; then
  python=$root/.venv/bin/python
fi
if ! "$python" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("delta"))'; then
  echo "spark-submit.sh: $python lacks Sidetrip's packages; activate the environment that has them" >&2
  exit 2
fi
PYTHONPATH=$root/lib${PYTHONPATH:+:$PYTHONPATH} exec "$python" -m sidetrip.engine.submit "$root/jobs" "$@"
