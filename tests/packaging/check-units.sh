#!/bin/bash
# Installs a build under a temporary prefix, and has systemd check the units and the account.
#
# usage: check-units.sh CMAKE BUILD_FOLDER
set -euo pipefail

for tool in systemd-analyze systemd-sysusers; do
    command -v "$tool" >/dev/null || { echo "skipped: $tool is not installed"; exit 77; }
done

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
# Naming a component spares the manifest of a real installation.
DESTDIR='' "$1" --install "$2" --prefix "$root/usr" --component daemon >/dev/null
units=$root/usr/lib/systemd/system

# It only warns of a misspelt setting, so any mention of our units is a failure.
said=$(systemd-analyze verify --man=no "$units"/* 2>&1) || { echo "$said"; exit 1; }
if grep -E 'ckd[a-z-]*\.(service|socket)' <<<"$said"; then exit 1; fi

# In tenths, on a scale from 0 to 10.
systemd-analyze security --offline=yes --threshold=20 "$units/ckd.service" | tail -n 1

mkdir "$root/etc"
systemd-sysusers --dry-run --root "$root" 2>&1 | grep "Creating user 'ckd'"
