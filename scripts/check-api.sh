#!/bin/sh
# Fails if the Go API or the .proto files break what the release recorded in api/released/ offered.
set -eu
cd "$(dirname "$0")/.."
export LC_ALL=C

released=api/released
for file in "$released/commit" "$released/go.txt" "$released/buf.yaml"; do
	[ -s "$file" ] || { echo "$file is missing or empty; restore it, or run scripts/record-api.sh COMMIT." >&2 && exit 1; }
done
commit=$(cut -c1-7 "$released/commit")
buf=$(scripts/tool.sh buf)/bin/buf
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
status=0

go run ./scripts/apilist . ./report/... >"$work/current"
sort -u "$work/current" api/except.txt >"$work/allowed"
sort -u "$released/go.txt" | comm -23 - "$work/allowed" >"$work/broken"
if [ -s "$work/broken" ]; then
	echo "These parts of the Go API of $commit were changed or removed:"
	sed 's/^/  /' "$work/broken"
	echo "Restore them. If a change is intended, copy its line to api/except.txt, with the reason."
	status=1
fi >&2

if ! "$buf" breaking --against "$released"; then
	echo "The files in proto/ are not compatible with those of $commit." >&2
	status=1
fi
exit "$status"
