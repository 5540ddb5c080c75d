//go:build real

package guest_test

import (
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// From 2026.7.1 on, a new gateway downloads the plugins that its models need, or exits.
func TestCompatNoFallbackStopsAStart(t *testing.T) {
	gateway.EachPinnedRelease(t, func(t *testing.T, release gateway.Release) {
		start := func(t *testing.T, fallback string) *sandbox.Claw {
			s := sandbox.WithOpenClaw(t, release)
			s.Setenv("npm_config_fetch_retries=0")
			s.DropRoot()
			s.RunGateway("--detach", "--fallback", fallback, "--model-timeout", "90s").Wait().Want(0)
			return s
		}
		t.Run("OpenAI's needs no plugin", func(t *testing.T) {
			s := start(t, "openai/gpt-5")
			s.ExpectRaised()
			equal(t, "withheld", sandbox.Warns("choices_withheld")(s.Expect(sandbox.Running)), false)
		})
		if release.Version == "2026.7.1-2" {
			t.Run("one whose plugin cannot be had is withheld", func(t *testing.T) {
				s := start(t, "amazon-bedrock/some-model")
				s.Expect(sandbox.Running)
				s.Expect(sandbox.Warns("choices_withheld"))
				s.ExpectRaised(report.StartFailed)
			})
		}
	})
}
