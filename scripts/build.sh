#!/bin/sh
# Builds one program of this checkout, static, stripped and reproducible.
# Usage: scripts/build.sh [-race] PACKAGE OUTPUT, as in scripts/build.sh cmd/clawguest bin/clawguest
# VERSION, if set, names the release. -race makes a build for tests instead, with the race detector.
set -eu

race=
if [ "$1" = -race ]; then
	race=yes
	shift
fi
package=$1
case $2 in
/*) output=$2 ;;
*) output=$PWD/$2 ;;
esac
cd "$(dirname "$0")/.."

# grpcnotrace leaves out HTML templates, whose reflection keeps every method linked.
# inheritsignals, with -checklinkname=0, lets the guest pass on every signal that it inherits as ignored.
tags=grpcnotrace,inheritsignals
version=github.com/clawguest/clawguest/internal/version
commit=$(git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null || true)
link="-checklinkname=0 -X $version.version=${VERSION:-} -X $version.commit=$commit"
if [ -n "$race" ]; then
	# SQLite is left out, as in race.sh.
	CGO_ENABLED=1 exec go build -race -gcflags='modernc.org/sqlite/lib=-race=false -d=checkptr=0' -tags "$tags" -ldflags="$link" -o "$output" "./$package"
fi
CGO_ENABLED=0 exec go build -trimpath -tags "$tags" -ldflags="-s -w -buildid= $link" -o "$output" "./$package"
