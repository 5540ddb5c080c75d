#!/bin/sh
# Records a release's Go API and .proto files in api/released/, for scripts/check-api.sh.
# Usage: scripts/record-api.sh COMMIT
set -eu
cd "$(dirname "$0")/.."

commit=$(git rev-parse --verify "${1:?name the released commit}^{commit}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source" "$work/released"
git archive "$commit" | tar -x -C "$work/source"

# The Go API is the packages that the release's own manual names.
packages=$(sed -n '/^The Go API is/,/^$/p' "$work/source/docs/reference/protocol.md" | grep -o '.report[a-z/]*`' | sed 's|^.|./|; s|.$||')
[ -n "$packages" ] || { echo "docs/reference/protocol.md of $1 has no paragraph that begins \"The Go API is\"." >&2 && exit 1; }
# shellcheck disable=SC2086 # one argument for each package
go run ./scripts/apilist "$work/source" $packages >"$work/released/go.txt"
(cd "$work/source" && find buf.yaml proto \( -name buf.yaml -o -name '*.proto' \) -exec cp --parents -t "$work/released" {} +)
echo "$commit" >"$work/released/commit"

rm -rf api/released
mv "$work/released" api/released
