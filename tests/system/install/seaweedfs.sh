#!/bin/sh
# SeaweedFS, as a server of the S3 protocol.
set -eu
folder="${TAILRACE_TEST_TOOLS:-$HOME/.cache/tailrace-test-tools}/seaweedfs"
[ -x "$folder/bin/weed" ] || micromamba create -y -q -p "$folder" -c conda-forge seaweedfs
