#!/bin/sh
# Type-checks the JSDoc of the hub's page and of the guard plugin.
set -eu
cd "$(dirname "$0")/.."

modules=$(scripts/tool.sh typescript)/node_modules
status=0
for project in page plugin; do
	"$modules/.bin/tsc" --project "scripts/typecheck/$project.json" --typeRoots "$modules/@types" || status=1
done
exit "$status"
