#!/bin/sh
# Runs a command in a network namespace that has loopback and nothing else.
# `go test -exec` uses it, so that OpenClaw and Chromium cannot call out.
set -eu

if [ "$(id -u)" = 0 ]; then
	isolate='unshare --net'
else
	isolate='unshare --net --map-current-user --keep-caps'
fi
if $isolate ip link set lo up 2>/dev/null; then
	exec $isolate sh -c 'ip link set lo up && exec "$@"' loopback-only "$@"
fi
echo "loopback-only: cannot make a network namespace (needs unshare and ip)" >&2
[ -z "${CI:-}" ] || exit 1
exec "$@"
