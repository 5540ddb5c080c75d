export CGO_ENABLED := 0
# grpcnotrace leaves the template packages out, which saves over 2 MiB.
GO_FLAGS := -tags grpcnotrace

.PHONY: build test
build:
	go build $(GO_FLAGS) -ldflags '-s -w' -o bin/ ./cmd/...

test:
	go test $(GO_FLAGS) ./...
