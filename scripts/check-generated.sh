#!/bin/sh
# Fails unless the *.pb.go files are exactly what proto/ generates. It changes nothing in the checkout.
set -eu
cd "$(dirname "$0")/.."

PATH=$(scripts/tool.sh buf)/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/fresh" "$work/checkout"
cp -R --parents go.mod go.sum report/go.mod report/go.sum buf.yaml buf.gen.yaml proto "$work/fresh"
"$work/fresh/proto/generate.sh"
find report -name '*.pb.go' -exec cp --parents -t "$work/checkout" {} +

cd "$work"
diff -ru -x go.mod -x go.sum checkout/report fresh/report || { echo "The generated code is out of date; run make generate." >&2 && exit 1; }
