//go:build real

package guest_test
