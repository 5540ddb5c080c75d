//go:build real && compat

package policy

import (
	"errors"
	"testing"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
)

// With other plugin keys beside ours, the older releases restart at both the overwrite and the repair.
func TestOverwriteThatRestartsTheGatewayOnEachRelease(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		l := newLive(t, release)
		l.home.Set(t, "plugins.entries.canvas.enabled", false)
		l.home.Set(t, "plugins.allow", []string{"memory-core"})
		original := read(t, l.home.ConfigPath)
		l.apply(t)
		l.home.Start(t)
		// A gateway misses a write in the moment after it is ready, and a turn outlasts that.
		l.expectGuarded(t)
		testenv.Must(t, atomicfile.Write(l.home.ConfigPath, []byte(original), 0o600))
		testenv.Eventually(t, func() error {
			if l.hasMarker() {
				return errors.New("the marker outlives the plugin")
			}
			return nil
		})
		line := watch(t, l.Policy, false)
		line.await(t, "recovered")
		l.expectGuarded(t)
	})
}

func TestNoteWithoutThePluginOnEachRelease(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		l := newLive(t, release)
		l.home.Set(t, "plugins.deny", []string{pluginID})
		l.apply(t)
		l.home.Start(t)
		request := l.turn(t, model.Elevated("true"))
		contains(t, request.System(), refusal)
		contains(t, request.ToolResults[0], "elevated is not available")
	})
}
