// Package wiregrpc holds the generated gRPC stubs, apart from the messages so that
// a hub which speaks only HTTP does not link gRPC.
//
// This package is Go API.
package wiregrpc
