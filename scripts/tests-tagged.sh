#!/bin/sh
# Prints the pattern for `go test -run` that selects the tests in the files with exactly that build constraint.
# Usage: scripts/tests-tagged.sh CONSTRAINT, as in scripts/tests-tagged.sh 'real && compat'
set -eu
cd "$(dirname "$0")/.."
names=$(grep -rlxF --include='*_test.go' --exclude-dir='.?*' "//go:build $1" . | xargs sed -n 's/^func \(Test[A-Za-z0-9_]*\)(t .*/\1/p' | sort -u | paste -sd'|' -)
[ -n "$names" ] || { echo "No test has the constraint $1." >&2 && exit 1; }
echo "^($names)\$"
