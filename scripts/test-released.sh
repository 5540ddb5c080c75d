#!/bin/sh
# Builds the releases from git's history. It tries the last one's programs with today's hub, and opens what each one stored.
set -eu
cd "$(dirname "$0")/.."
last=$(cat api/released/commit)
earlier=eb40546

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# try COMMIT TESTS
try() {
	if ! git cat-file -e "$1^{commit}" 2>/dev/null; then
		echo "this clone lacks the released commit $1; run git fetch --unshallow" >&2
		exit 1
	fi
	mkdir "$work/$1"
	git archive "$1" | tar -x -C "$work/$1"
	make -C "$work/$1" build >/dev/null
	CGO_ENABLED=0 go test -count=1 -tags grpcnotrace,real,released -exec "$PWD/testenv/loopback-only.sh" -run "$2" ./test/hub -released "$work/$1/bin"
}

try "$last" "$(scripts/tests-tagged.sh 'real && released')"
for commit in $earlier; do
	try "$commit" '^TestReleasedData'
done
