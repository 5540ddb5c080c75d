#!/bin/sh
# Builds the released commit from git's history, and tries its programs with today's.
set -eu
cd "$(dirname "$0")/.."
released=eb40546

if ! git cat-file -e "$released^{commit}" 2>/dev/null; then
	echo "this clone lacks the released commit $released; run git fetch --unshallow" >&2
	exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git archive "$released" | tar -x -C "$work"
make -C "$work" build >/dev/null
CGO_ENABLED=0 go test -count=1 -tags grpcnotrace,real -exec "$PWD/testenv/loopback-only.sh" \
	-run '^TestReleased' ./test/hub -released "$work/bin"
