// Package capped keeps the latest items of a list that must not grow without end.
package capped

import "slices"

// Append adds item to list, and drops the oldest items if that would make more than limit. It reuses list's array.
func Append[T any](list []T, item T, limit int) []T {
	return append(slices.Delete(list, 0, max(0, len(list)+1-limit)), item)
}
