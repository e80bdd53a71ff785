#!/usr/bin/env bash
set -euo pipefail
folder="$TAILRACE_TEST_TOOLS/kubernetes"
[ -x "$folder/bin/kube-apiserver" ] ||
    micromamba create --quiet --yes --prefix "$folder" --channel conda-forge kubernetes-server kubernetes-client etcd
