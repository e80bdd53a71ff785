#!/usr/bin/env bash
# Debian's Chromium, for the dashboard's tests.
set -euo pipefail
hash chromium 2>/dev/null && exit 0
apt-get update --quiet
DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends chromium fonts-inter fonts-dejavu-core
