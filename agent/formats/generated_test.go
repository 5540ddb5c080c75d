package formats_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/replay"
)

var turnsEach = flag.Uint64("turns", 125, "how many turns to generate for each release in each form")

// With four releases in two forms, this plays 1,000 healthy turns, and each again with a fault.
func TestGeneratedTurns(t *testing.T) {
	next := uint64(0)
	for _, release := range slices.Concat(cli.Newest(), cli.Older()) {
		for _, form := range release.Forms() {
			first := next
			next += *turnsEach
			t.Run(release.String()+"_"+form.Name, func(t *testing.T) {
				t.Parallel()
				pieces := replay.LoadPieces(t, release, form)
				for seed := first; seed < first+*turnsEach; seed++ {
					pieces.Check(t, cli.Healthy(seed))
					pieces.Check(t, cli.Faulty(seed, form))
				}
			})
		}
	}
}
