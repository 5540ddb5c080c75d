#!/bin/sh
# Builds release archives and their SHA256SUMS. One commit and one Go release give the same bytes.
# Usage: scripts/dist.sh FOLDER [PROGRAM/ARCH]..., by default both programs for amd64 and arm64.
set -eu

mkdir -p "$1"
dist=$(cd "$1" && pwd)
shift
[ $# -gt 0 ] || set -- clawguest/amd64 clawguest/arm64 clawguest-hub/amd64 clawguest-hub/arm64
cd "$(dirname "$0")/.."

VERSION=${VERSION:-$(git describe --tags --match='v*' 2>/dev/null || echo 0.1.0-dev)}
VERSION=${VERSION#v}
# Without the workspace, go.mod and go.sum alone decide what is built.
export VERSION GOWORK=off
committed=$(git log -1 --format=%ct)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

for target; do
	program=${target%/*}
	archive=$dist/${program}_${VERSION}_linux_${target#*/}.tar.gz
	GOOS=linux GOARCH=${target#*/} GOFLAGS=-buildvcs=false scripts/build.sh "cmd/$program" "$stage/$program"
	tar -C "$stage" --format=ustar --mtime="@$committed" --owner=0 --group=0 --numeric-owner --mode=0755 -cf "$stage/tar" "$program"
	gzip -9n <"$stage/tar" >"$archive"
	echo "$archive"
done
cd "$dist"
sha256sum -- *.tar.gz >SHA256SUMS
