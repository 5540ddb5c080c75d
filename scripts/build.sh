#!/bin/sh
# Builds one program of this checkout, static, stripped and reproducible.
# Usage: scripts/build.sh PACKAGE OUTPUT, as in scripts/build.sh cmd/clawguest bin/clawguest
# VERSION, if set, names the release.
set -eu

package=$1
case $2 in
/*) output=$2 ;;
*) output=$PWD/$2 ;;
esac
cd "$(dirname "$0")/.."

# grpcnotrace leaves out HTML templates, whose reflection keeps every method linked.
tags=grpcnotrace
compile=
version=github.com/clawguest/clawguest/internal/version
commit=$(git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null || true)
link="-s -w -buildid= -X $version.version=${VERSION:-} -X $version.commit=$commit"
if [ "$package" = cmd/clawguest ]; then
	# The guest mostly waits, so size comes before speed. Only gRPC, which has its own, needs HTTP/2.
	tags=$tags,nethttpomithttp2
	compile=all=-l
	link="$link -funcalign=4"
fi
CGO_ENABLED=0 exec go build -trimpath -tags "$tags" -gcflags="$compile" -ldflags="$link" -o "$output" "./$package"
