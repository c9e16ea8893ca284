#!/bin/bash
# Boots Debian 12 in a container, and runs service.sh there on the packages.
# It needs root, debootstrap, systemd-nspawn and a Debian mirror ($MIRROR, or debootstrap's own).
#
# usage: boot.sh BUILD_FOLDER, after `./dev package deb` or `cpack`
set -euo pipefail
build=$(realpath "$1")
here=$(cd "$(dirname "$0")" && pwd)
base=${XDG_CACHE_HOME:-$HOME/.cache}/ckd/debian-12

# Namespaces of its own keep systemd-nspawn away from the host's init, /run and control groups.
if (($$ != 1 || $# != 2)); then
    folder=$(mktemp -d /var/tmp/ckd-boot-XXXXXX)
    group=$(findmnt -n -t cgroup2 -o TARGET -f)$(sed -n 's/^0:://p' /proc/self/cgroup)/${folder##*/}
    mkdir "$group"
    trap 'find "$group" -depth -type d -delete; rm -rf "$folder"' EXIT
    (
        echo $BASHPID >"$group/cgroup.procs"
        exec unshare --mount --cgroup --pid --mount-proc --kill-child "$0" "$build" "$folder"
    )
    exit
fi
folder=$2 root=$2/root
cp -L /etc/resolv.conf "$folder"
mount -t tmpfs none /run
mount -t cgroup2 none /sys/fs/cgroup

if [[ ! -d $base ]]; then
    rm -rf "$base.new"
    mkdir -p "$base.new"
    debootstrap --variant=minbase --include=systemd-sysv,dbus bookworm "$base.new" \
        ${MIRROR:+"$MIRROR"} >/dev/null
    mv "$base.new" "$base"
fi
cp -a "$base" "$root"
mkdir "$root/test"
cp "$build"/packages/*.deb "$here/service.sh" "$root/test"
for deb in "$root"/test/libckclient*.deb; do dpkg-deb --extract "$deb" "$folder/client"; done
cc "$here/../../docs/examples/gemm.c" -o "$root/test/gemm" -I "$folder/client/usr/include" \
    "$(find "$folder/client" -name libckclient.so)"

container=(systemd-nspawn --quiet --directory "$root" --register=no --keep-unit --link-journal=no
    --console=pipe --resolv-conf=off --timezone=off)
cp "$folder/resolv.conf" /etc/hosts "$root/etc"
chroot "$root" sh -c \
    'apt-get update -qq && apt-get install -qq --download-only --no-install-recommends /test/*.deb'

# The vendors' compilers run without a GPU, and so can be tried inside the service's sandbox.
[[ ! ${CKD_TEST_HIP_PREFIX:-} ]] || container+=(--bind-ro "$CKD_TEST_HIP_PREFIX:/opt/rocm")
[[ ! -d /usr/local/cuda ]] || container+=(--bind-ro "$(realpath /usr/local/cuda):/usr/local/cuda")

cat >"$root/etc/systemd/system/test.service" <<'END'
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
ExecStart=/test/service.sh
StandardOutput=file:/test/log
TimeoutStartSec=600
END
status=0
"${container[@]}" --private-network --system-call-filter=bpf --boot -- --unit=test.service \
    </dev/null >"$folder/console" 2>&1 || status=$?
cat "$root/test/log" || cat "$folder/console"
((status == 0)) && [[ $(tail -n 1 "$root/test/log") == passed ]]
