#!/bin/sh
# Installs the pinned release of a development tool into .tools/, unless it is there, and prints its folder.
# Usage: scripts/tool.sh buf|typescript|go
set -eu
cd "$(dirname "$0")/.."

buf=1.66.0
typescript=7.1.2
node_types=22.20.8
# A release of the oldest Go that report/go.mod allows.
go=1.25.10

install_buf() {
	if command -v micromamba >/dev/null; then
		micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "buf=$buf"
	else
		GOBIN=$dir/bin go install "github.com/bufbuild/buf/cmd/buf@v$buf"
	fi
}

install_typescript() {
	command -v npm >/dev/null || { echo "tool.sh: the type check needs Node.js and npm" >&2 && exit 1; }
	npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund --loglevel=error "typescript@$typescript" "@types/node@$node_types"
}

install_go() {
	if command -v micromamba >/dev/null; then
		micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "go-nocgo=$go"
	else
		mkdir -p "$dir"
		ln -s "$(cd report && GOWORK=off GOTOOLCHAIN=go$go go env GOROOT)/bin" "$dir/bin"
	fi
}

case ${1:-} in
go) dir=$PWD/.tools/go-$go ;;
buf) dir=$PWD/.tools/buf-$buf ;;
typescript) dir=$PWD/.tools/typescript-$typescript-$node_types ;;
*) echo "Usage: scripts/tool.sh buf|typescript|go" >&2 && exit 2 ;;
esac
if [ ! -e "$dir/installed" ]; then
	rm -rf "$dir"
	mkdir -p .tools
	"install_$1" >&2
	touch "$dir/installed"
fi
echo "$dir"
