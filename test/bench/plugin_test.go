//go:build real

package bench_test

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
)

// BenchmarkWatchedModelCall times a reply of 200 chunks with the guard plugin and without.
func BenchmarkWatchedModelCall(b *testing.B) {
	out, err := exec.Command(gateway.Find(b, gateway.Versions()[0]).Node, "testdata/plugin-cost.mjs").Output()
	testenv.Must(b, err)
	var figures map[string]float64
	testenv.Must(b, json.Unmarshal(out, &figures))
	show(b, figures)
}
