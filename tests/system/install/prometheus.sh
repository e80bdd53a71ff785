#!/usr/bin/env bash
# Debian's Prometheus, for promtool. It is unpacked and not installed, since that would start its service.
set -euo pipefail
target="${TAILRACE_TEST_TOOLS:-$HOME/.cache/tailrace-test-tools}/prometheus"
[ -x "$target/usr/bin/promtool" ] && exit 0
mkdir -p "$target"
cd "$target"
apt-get download --quiet prometheus || { apt-get update --quiet && apt-get download --quiet prometheus; }
dpkg-deb --extract prometheus_*.deb .
rm prometheus_*.deb
