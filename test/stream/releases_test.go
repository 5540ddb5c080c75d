//go:build real && compat

package stream_test

import (
	"slices"
	"testing"

	"github.com/clawguest/clawguest/testenv/cli"
)

func TestHooksOnEachRelease(t *testing.T) { testHooks(t, cli.Older()) }

func TestProcessesOnEachRelease(t *testing.T) { testProcesses(t, cli.Older()) }

func TestScenariosOnEachRelease(t *testing.T) {
	playAll(t, slices.Concat(cli.Newest(), cli.Older()), func(cli.Scenario, int, bool) bool { return true })
}
