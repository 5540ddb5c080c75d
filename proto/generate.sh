#!/bin/sh
# Regenerates report/wire and report/wiregrpc from proto/. Needs buf and Go.
set -eu
cd "$(dirname "$0")/.."

plugins=$(mktemp -d)
trap 'rm -rf "$plugins"' EXIT
go build -o "$plugins" google.golang.org/protobuf/cmd/protoc-gen-go
GOBIN=$plugins go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.5.1

buf lint
PATH=$plugins:$PATH buf generate
