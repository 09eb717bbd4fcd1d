#!/usr/bin/env bash
# ./setup.sh [EXTRAS]: install Sidetrip into .venv, with the tested versions of its packages. EXTRAS defaults to `all`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
extras=${1:-all}

done_mark=.venv/installed-$extras
if [[ $done_mark -nt pyproject.toml && $done_mark -nt constraints.txt ]]; then
  exit 0
fi
python=${PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  echo "Sidetrip needs Python 3.11 or later: name one with PYTHON=..." >&2
  exit 2
fi
echo "Installing into .venv, which takes a few minutes the first time." >&2
[[ -x .venv/bin/pip ]] || "$python" -m venv .venv
.venv/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[spark,$extras]"
touch "$done_mark"
