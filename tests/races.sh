#!/bin/bash
# usage: races.sh BUILD [TEST...]
# Builds and runs the tests that have several threads, in a build with CKD_SANITIZE=thread.
set -euo pipefail
build=$1 tests=("${@:2}")
((${#tests[@]})) || tests=(proto_spread client_tickets client_restarts client_replay client_recovery
    client_scheduling client_uploads test_daemon_memory test_daemon_sched test_daemon_kills
    test_daemon_config test_library client_kills)
cmake --build "$build" --target "${tests[@]}"

# Reports go to files, since a test may kill its daemon, or never read its log.
reports=$(realpath "$build")/races
rm -rf "$reports"
mkdir "$reports"
export TSAN_OPTIONS=log_path=$reports/report:die_after_fork=0
export OPENBLAS_NUM_THREADS=1 # the sanitizer cannot see how its threads synchronise
status=0
ctest --test-dir "$build" --output-on-failure --no-tests=error -j "$(nproc)" \
    -R "^($(IFS='|' && echo "${tests[*]}"))\$" || status=$?
for report in "$reports"/*; do
    [[ -e $report ]] || continue
    cat "$report"
    status=1
done
exit "$status"
