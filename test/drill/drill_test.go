//go:build real

package drill_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"

	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestDrill(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		hub, rows := sandbox.StartHub(t), make([][]string, len(lanes()))
		var running sync.WaitGroup
		for i, lane := range lanes() {
			running.Go(func() {
				for j, s := range lane {
					t.Run(s.faults[0].name, func(t *testing.T) {
						stage := scenario.NewStage(t, release.Lean())
						d := &drill{Claw: sandbox.Around(t, stage.Home, stage.Model), t: t, hub: hub, id: fmt.Sprint("guest-", i, "-", j)}
						hub.EnrolPatiently(d.Sandbox, "grpc", d.id)
						if s.prepare != nil {
							s.prepare(d)
						}
						for _, f := range s.faults {
							rows[i] = append(rows[i], d.play(f))
						}
					})
				}
			})
		}
		running.Wait()

		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		slices.Reverse(rows)
		fmt.Fprintf(table, "\nFAULT (with OpenClaw %s unless it says otherwise)\tWANTED\tAT THE RECEIVER\tAFTER\tSTATUS\tCLEARED BY\n%s\n\n", release.Version, strings.Join(slices.Concat(rows...), "\n"))
		_ = table.Flush()
	})
}
