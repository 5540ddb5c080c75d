// Package kube gives tests the real Kubernetes. It is not Go API.
package kube
