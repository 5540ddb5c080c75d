//go:build !race || real

package testenv

const racePrograms = false
