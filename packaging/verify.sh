#!/bin/bash
# Installs a build under a temporary prefix, and has systemd check the units and the account.
# Usage: verify.sh CMAKE BUILD_DIR
set -euo pipefail

for tool in systemd-analyze systemd-sysusers; do
    command -v "$tool" >/dev/null || { echo "skipped: $tool is not installed"; exit 77; }
done

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
# Naming the default component spares the manifest of a real installation.
DESTDIR='' "$1" --install "$2" --prefix "$root/usr" --component Unspecified >/dev/null

# It only warns of a misspelt setting, so any mention of our units is a failure.
said=$(systemd-analyze verify "$root"/usr/lib/systemd/system/ckd.{service,socket} 2>&1) ||
    { echo "$said"; exit 1; }
if grep -E 'ckd\.(service|socket)' <<<"$said"; then exit 1; fi

mkdir "$root/etc"
systemd-sysusers --dry-run --root "$root" 2>&1 | grep "Creating user 'ckd'"
