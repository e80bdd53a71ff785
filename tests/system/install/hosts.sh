#!/usr/bin/env bash
# For hosts made of network namespaces, and for checking the systemd units. Without root, those tests are skipped.
set -euo pipefail
if [ "$(id -u)" = 0 ] && ! hash ip nft openssl systemd-analyze 2>/dev/null; then
    apt-get update --quiet
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends iproute2 nftables openssl systemd
fi
