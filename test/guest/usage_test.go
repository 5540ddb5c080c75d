package guest_test

import (
	"strings"
	"testing"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	s := parallel(t)
	for _, command := range []string{"", "gate", "policy", "policy apply", "policy remove", "run", "status", "reports", "wait", "stop", "restart", "retry", "version"} {
		s.Do(append(strings.Fields(command), "--help")...).Want(0, "Examples:\n  clawguest ")
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		s.Do("completion", shell).Want(0, "clawguest")
	}
}

func TestBadUsage(t *testing.T) {
	s := parallel(t)
	s.Write("bad.yaml", "tools: [git]\nstop_timout: 3s\n")
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"frobnicate":                          {2, "frobnicate"},
		"gate --nope":                         {2, "--help"},
		"gate acme/api":                       {2, "takes no argument"},
		"gate --wait 5":                       {2, "--wait"},
		"gate --repo api":                     {2, "owner/name"},
		"gate --hub ftp://hub":                {2, "grpc://"},
		"gate --config absent.yaml":           {2, "absent.yaml"},
		"status --config bad.yaml":            {2, "bad.yaml:2"},
		"policy":                              {2, "apply or remove"},
		"policy frob":                         {2, "frob"},
		"policy apply --model-timeout 48h":    {2, "--model-timeout"},
		"policy apply":                        {1, "openclaw.json"},
		"run":                                 {125, "needs a command"},
		"run --restart always -- true":        {125, "on-failure"},
		"run --sidecar bridge -- true":        {125, "NAME=COMMAND"},
		"run --detach --pty -- true":          {125, "drop one"},
		"run --config bad.yaml -- true":       {125, "stop_timeout"},
		"run --sidecar agent=true -- sleep 1": {125, "agent"},
	} {
		t.Run(line, func(t *testing.T) {
			s := *s
			s.T = t
			if result := s.Do(strings.Fields(line)...).Want(want.code, want.text); result.Stdout != "" {
				t.Errorf("an error went to stdout: %q", result.Stdout)
			}
		})
	}
}

func TestPolicyCommandsNeedNoOpenClaw(t *testing.T) {
	s := parallel(t)
	const config = "{\n  \"gateway\": {\n    \"auth\": {\n      \"password\": \"hunter2-hunter2\"\n    }\n  }\n}\n"
	s.Shell("printf %s '" + config + "' >.openclaw/openclaw.json").Wait().Want(0)

	diff := s.Do("policy", "apply", "--dry-run").Want(0, "+ tools.elevated.enabled: false").Stdout
	equal(t, "a secret in the difference", strings.Contains(diff, "hunter2"), false)
	equal(t, "the config after a dry run", s.Read(".openclaw/openclaw.json"), config)

	s.Do("policy", "apply", "--fallback", "openai/gpt-5").Want(0, "policy applied", "warning: ")
	s.Do("status").Want(0, "openai/gpt-5")
	s.Do("policy", "apply").Want(0, "needs no change")
	s.Do("policy", "remove").Want(0, "policy removed")
	equal(t, "the config after removal", s.Read(".openclaw/openclaw.json"), config)
	equal(t, "the warnings", len(s.Status().Warnings), 0)
}
