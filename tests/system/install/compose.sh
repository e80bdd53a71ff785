#!/usr/bin/env bash
set -euo pipefail
folder="$TAILRACE_TEST_TOOLS/compose"
[ -x "$folder/bin/docker-compose" ] || micromamba create --quiet --yes --prefix "$folder" --channel conda-forge docker-compose
