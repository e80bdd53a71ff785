#!/bin/sh
# Debian's PostgreSQL. The tests start instances of their own.
set -eu
ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 && exit 0
apt-get update -q
DEBIAN_FRONTEND=noninteractive apt-get install -qy postgresql
