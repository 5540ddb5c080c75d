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

# A hub takes the module as docs/how-to/install.md says, with none of the main module beside it.
hub=$(mktemp -d)
trap 'rm -rf "$hub"' EXIT
cp -R . "$hub/report"
cd "$hub"
printf 'module example.com/hub\n\ngo 1.25.0\n\nrequire modernc.org/sqlite v1.37.0\n' >go.mod
printf 'package main\n\nimport _ "%s"\nimport _ "%s"\n\nfunc main() {}\n' modernc.org/sqlite github.com/clawguest/clawguest/report/elasticclaw >main.go
go mod edit -replace github.com/clawguest/clawguest/report=./report
go mod tidy
go build -o hub .
[ "$(go list -m modernc.org/sqlite)" = "modernc.org/sqlite v1.37.0" ] || { echo "The module raises a hub's version of SQLite's driver." >&2 && exit 1; }
