package policy

import "testing"

func TestAnOpenAIFallbackIsPinnedToTheBuiltInRuntime(t *testing.T) {
	for config, want := range map[string]string{
		`{"agents":{"defaults":{"model":"anthropic/a"}}}`: `"openclaw"`,
		// Here the owner has chosen Codex, or has left the choice to OpenClaw.
		`{"agents":{"defaults":{"model":"openai/a"}}}`:                                                     ``,
		`{"agents":{"defaults":{"model":"anthropic/a"}},"plugins":{"entries":{"codex":{"enabled":true}}}}`: ``,
		`{"models":{"providers":{"openai":{"agentRuntime":{"id":"codex"}}}}}`:                              `"codex"`,
	} {
		s := newScratch(t, config)
		s.target.Version = "2026.7.1-2"
		s.apply(Choices{Fallbacks: []string{"openai/gpt-5"}}, Sandbox{})
		s.expect("models.providers.openai.agentRuntime.id", want, "agents.defaults.models", ``)
	}
}

func TestATimeoutMovesNoModelOffCodex(t *testing.T) {
	const openAI = `"agents": {"defaults": {"model": "openai/a"}}`
	for _, c := range []struct{ version, config, want string }{
		{"2026.9.6", openAI, ""},
		{"", openAI, ""},
		{"2026.8.2", `"agents": {"defaults": {"model": "xai/a"}}, "plugins": {"entries": {"codex": {"enabled": true}}}`, ""},
		{"2026.9.6", openAI + `, "models": {"providers": {"openai": {"agentRuntime": {"id": "codex"}}}}`, ""},
		// Here the key changes no runtime.
		{"2026.7.1-2", openAI, "90"},
		{"2026.9.6", `"agents": {"defaults": {"model": "xai/a"}}`, "90"},
		{"2026.9.6", openAI + `, "models": {"providers": {"openai": {"agentRuntime": {"id": "openclaw"}}}}`, "90"},
		{"2026.9.6", openAI + `, "models": {"providers": {"openai": {"baseUrl": "http://127.0.0.1:1/v1"}}}`, "90"},
		{"2026.9.6", openAI + `, "models": {"providers": {"openai": {"timeoutSeconds": 5}}}`, "90"},
	} {
		s := newScratch(t, "{"+c.config+"}", "OPENAI_API_KEY=k")
		s.target.Version = c.version
		warned := described(s.apply(usual, Sandbox{})) == "+model_timeout_not_set"
		if got := s.value("models.providers.openai.timeoutSeconds"); got != c.want || warned != (c.want == "") {
			t.Errorf("%+v gives the timeout %q; warned: %t", c, got, warned)
		}
	}
}
