#!/bin/bash
# An operator's life with the packages, on a machine that has no GPU. boot.sh runs it in a container.
set -Eeuo pipefail
[[ $0 == /test/service.sh ]] || { echo "this changes the system: run boot.sh instead" && exit 2; }
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl -q -n 40 -u "ckd*"' ERR
export DEBIAN_FRONTEND=noninteractive

step() { echo "-- $*"; }
property() { systemctl show --value -p "$1" ckd.service; }
logged() { [[ $(journalctl -q -o cat -u ckd "${@:2}") =~ $1 ]]; }
as() { setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"; }
multiplies() { [[ $(as member /test/gemm) == $'4 5\n10 11' ]]; }
replaced() { [[ $(property MainPID) != "$1" && $(property ActiveState) == active ]]; }
configure() { printf '%s\n' "$@" >/etc/ckd/ckd.conf; }
eventually() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.02
    done
}
refused() {
    local said
    if said=$("${@:2}" 2>&1) || [[ $said != *"$1"* ]]; then
        echo "expected a failure with '$1', but got: $said"
        return 1
    fi
}
# Runs the service with these further settings.
override() {
    mkdir -p /run/systemd/system/ckd.service.d
    printf '%s\n' '[Service]' "$@" >/run/systemd/system/ckd.service.d/test.conf
    systemctl daemon-reload
    systemctl restart ckd
}

step "installing enables and starts it, and needs neither CUDA nor ROCm"
apt-get install -qq --no-install-recommends /test/*.deb >/dev/null
systemctl -q is-enabled ckd.socket
systemctl -q is-enabled ckd.service
[[ $(stat -c '%a %G' /run/ckd/ckd.sock) == '660 ckd' ]]
socket=$(stat -c %i /run/ckd/ckd.sock)
useradd --groups ckd member
useradd stranger

step "without a GPU it does not take the CPU, and pauses between attempts"
eventually logged 'no GPU is visible' --priority err
paused() { [[ $(property SubState) == stop-post ]]; }
eventually paused
configure 'backend = cpu'
eventually systemctl -q is-active ckd.service

step "a member of the group starts it by connecting; others are refused"
systemctl -q stop ckd.service
multiplies
as member ckctl gemm -m 64 -n 64 -k 64 --repeats 1 --verify >/dev/null
refused group as stranger /test/gemm

step "the sandbox is on, and a crash can dump nothing"
pid=$(property MainPID)
[[ $(stat -c %U "/proc/$pid") == ckd ]]
[[ $(grep -cP '^(NoNewPrivs:\t1|Seccomp:\t2|CapBnd:\t0+)$' "/proc/$pid/status") == 3 ]]
grep -qE '^Max core file size +0 +0 ' "/proc/$pid/limits"
[[ $(<"/proc/$pid/coredump_filter") == 00000000 ]]
[[ $(stat -c '%a %U' /var/{cache,lib}/ckd | uniq) == '700 ckd' ]]
refused Read-only nsenter --target "$pid" --mount touch /var/file

step "twenty kills in a row"
slowest=0
for _ in {1..20}; do
    pid=$(property MainPID) start=${EPOCHREALTIME/./}
    kill -KILL "$pid"
    multiplies
    took=$(((${EPOCHREALTIME/./} - start) / 1000))
    slowest=$((took > slowest ? took : slowest))
    eventually replaced "$pid"
done
systemctl -q is-active ckd.socket
[[ $(stat -c %i /run/ckd/ckd.sock) == "$socket" ]]
echo "   from a kill to a new client's result: at most $slowest ms"

step "a reload applies limits; a mistake fails it, names its line and changes nothing"
pid=$(property MainPID)
large=(as member ckctl gemm -m 1024 -n 1024 -k 64 --type f32 --flush 0 --repeats 1)
"${large[@]}" >/dev/null
configure 'backend = cpu' 'user-device = 1M'
systemctl reload ckd
eventually refused user-device "${large[@]}" >/dev/null
configure 'backend = cpu' 'user-device = plenty'
refused failed systemctl reload ckd
eventually logged 'ckd\.conf(:|, line )2'
refused user-device "${large[@]}"
[[ $(property MainPID) == "$pid" ]]

step "metrics can be reached"
configure 'backend = cpu' 'metrics = 9464'
systemctl reload ckd
scraped() (
    exec 2>/dev/null 3<>/dev/tcp/127.0.0.1/9464
    printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
    grep -q '^ckd_' <&3
)
eventually scraped
configure 'backend = cpu'

step "the watchdog leaves an idle daemon alone, and replaces a stuck one"
override WatchdogSec=4
pid=$(property MainPID)
for _ in 1 2 3; do
    last=$(property WatchdogTimestampMonotonic)
    pinged() { [[ $(property WatchdogTimestampMonotonic) != "$last" ]]; }
    eventually pinged
done
[[ $(property MainPID) == "$pid" ]]
kill -STOP "$pid"
eventually replaced "$pid"
logged 'Watchdog timeout'
multiplies

echo 'extern "C" __global__ void fill(int *out) { *out = 7; }' >/test/kernel
for vendor in amd:gfx942:/opt/rocm nvidia:sm_90a:/usr/local/cuda; do
    IFS=: read -r name target toolkit <<<"$vendor"
    compiler=/usr/lib/ckd/ckd-$name-compile
    [[ -x $compiler && -d $toolkit ]] || { step "NOT RUN: the $name compiler" && continue; }
    step "the $name compiler works in the sandbox"
    override "ExecStartPre=/bin/sh -c '$compiler $target </test/kernel >/var/cache/ckd/code'"
    grep -q fill /var/cache/ckd/code
done
override

step "an upgrade restarts the daemon, and keeps the socket and the settings"
pid=$(property MainPID)
dpkg -i /test/*.deb >/dev/null
replaced "$pid"
[[ $(stat -c %i /run/ckd/ckd.sock) == "$socket" && $(</etc/ckd/ckd.conf) == 'backend = cpu' ]]
multiplies

step "an upgrade leaves a disabled service off"
systemctl -q disable --now ckd.service ckd.socket
dpkg -i /test/*.deb >/dev/null
refused disabled systemctl is-enabled ckd.service ckd.socket
refused inactive systemctl is-active ckd.service ckd.socket
systemctl -q enable --now ckd

step "removal stops it; purging takes the settings and the cache, but not published programs"
apt-get remove -qq ckd >/dev/null
refused inactive systemctl is-active ckd.service ckd.socket
[[ ! -e /run/ckd/ckd.sock && -e /etc/ckd/ckd.conf ]]
apt-get purge -qq ckd >/dev/null
[[ ! -e /etc/ckd && ! -e /var/cache/ckd && -d /var/lib/ckd ]]
[[ ! $(find /etc/systemd -name 'ckd*') ]]
echo passed
