#!/bin/sh
# Runs every fuzz target in turn, each for the time given (default 10s).
set -eu

cd "$(dirname "$0")/.."
git grep -o '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do
	echo "$target in ${file%/*}"
	go test -tags grpcnotrace -run '^$' -fuzz "^$target\$" -fuzztime "${1:-10s}" "./${file%/*}"
done
