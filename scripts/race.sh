#!/bin/sh
# Runs tests under the race detector, which needs gcc. Package testenv then builds the programs with it too.
# Usage: scripts/race.sh [ARGUMENT OF GO TEST]..., by default every package of both modules.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- ./... ./report/...

# Reports go to files, so that one from a child process counts even if no test reads its output or exit code.
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
# SQLite is C that was translated to Go. Watching its memory takes most of the time, and shows no race of ours.
# Only that package is left out: one that uses generics could lend the whole program an unwatched sync.Map, and so false reports.
uninstrumented='modernc.org/sqlite/lib=-race=false -d=checkptr=0'
status=0
CGO_ENABLED=1 GORACE="log_path=$reports/race atexit_sleep_ms=0" go test -race -gcflags="$uninstrumented" -short -parallel 4 -count=1 -timeout 20m -tags grpcnotrace "$@" || status=$?
for report in "$reports"/race.*; do
	[ -e "$report" ] || continue
	cat "$report"
	status=1
done
exit "$status"
