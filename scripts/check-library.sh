#!/bin/sh
# Tries the module in report/ as a hub that mounts it would: alone, with the oldest Go and dependencies that it allows.
set -eu
cd "$(dirname "$0")/.."

PATH=$(scripts/tool.sh go)/bin:$PATH
export CGO_ENABLED=0 GOWORK=off GOTOOLCHAIN=local
unset GOROOT
cd report
go version
go mod tidy -diff
for target in darwin/arm64 windows/amd64; do
	GOOS=${target%/*} GOARCH=${target#*/} go build ./...
done
go test ./...
