package openclawconfig

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// HasCredentials reports whether a key or an auth profile can be found for a model
// provider, or it needs none, or its key is where only OpenClaw can look. It does not say that the provider will accept them.
func (c *Config) HasCredentials(provider string) bool {
	declared := c.Get("models", "providers", provider)
	if key, known := c.secret(declared.Get("apiKey")); key != "" || !known {
		return true
	}
	if declared.Get("auth").Text() == "aws-sdk" || len(declared.Get("headers").Keys()) > 0 {
		return true
	}
	provider = strings.ToLower(provider)
	switch provider {
	case "amazon-bedrock", "amazon-bedrock-mantle", "anthropic-vertex", "google-vertex", "claude-cli", "google-gemini-cli", "codex":
		return true // These sign in through a cloud's or another program's own credentials.
	}
	profiles := c.Get("auth", "profiles")
	return c.importsShell() || slices.ContainsFunc(keyVariables(provider), func(name string) bool { return c.Getenv(name) != "" }) ||
		slices.ContainsFunc(profiles.Keys(), func(id string) bool { return strings.EqualFold(profiles.Get(id, "provider").Text(), provider) }) ||
		c.hasStoredProfile(provider)
}

// keyVariables lists the variables in which OpenClaw looks for a provider's key.
func keyVariables(provider string) []string {
	stem := strings.ToUpper(strings.NewReplacer("-", "_", ".", "").Replace(provider))
	names := []string{stem + "_API_KEY", stem + "_API_KEYS", stem + "_API_KEY_1", stem + "_OAUTH_TOKEN"}
	// A provider's variants, such as stepfun-plan, share its key.
	family, _, _ := strings.Cut(stem, "_")
	return append(append(names, family+"_API_KEY"), strings.Fields(map[string]string{
		"github-copilot":    "COPILOT_GITHUB_TOKEN GH_TOKEN GITHUB_TOKEN",
		"google":            "GEMINI_API_KEY GEMINI_API_KEYS",
		"huggingface":       "HUGGINGFACE_HUB_TOKEN HF_TOKEN",
		"kimi":              "KIMICODE_API_KEY",
		"minimax-portal":    "MINIMAX_OAUTH_TOKEN",
		"qwen":              "MODELSTUDIO_API_KEY DASHSCOPE_API_KEY",
		"vercel-ai-gateway": "AI_GATEWAY_API_KEY",
		"volcengine":        "VOLCANO_ENGINE_API_KEY",
		"volcengine-plan":   "VOLCANO_ENGINE_API_KEY",
	}[provider])...)
}

// hasStoredProfile looks for a profile in OpenClaw's stores, by its usual id, "provider:name", or its fields.
// Newer releases keep the same JSON in SQLite, where it lies as plain text.
func (c *Config) hasStoredProfile(provider string) bool {
	state := StateDir(c.getenv)
	dirs := []string{filepath.Join(state, "state")}
	agents, _ := os.ReadDir(filepath.Join(state, "agents"))
	for _, agent := range agents {
		dirs = append(dirs, filepath.Join(state, "agents", agent.Name(), "agent"))
	}
	needles := []string{`"` + provider + `:`, `"provider": "` + provider + `"`}
	for _, kind := range []string{"api_key", "oauth", "token"} {
		needles = append(needles, `"type":"`+kind+`","provider":"`+provider+`"`)
	}
	for _, dir := range dirs {
		if _, models, _ := readDocument(filepath.Join(dir, "models.json")); models.Get("providers", provider, "apiKey") != nil {
			return true
		}
		for _, name := range []string{"auth-profiles.json", "openclaw-agent.sqlite", "openclaw-agent.sqlite-wal", "openclaw.sqlite", "openclaw.sqlite-wal"} {
			if fileContains(filepath.Join(dir, name), needles) {
				return true
			}
		}
	}
	return false
}

// fileContains searches a file for any of the needles. It reads in chunks that overlap, since a store also holds transcripts.
func fileContains(path string, needles []string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	const piece, overlap = 64 << 10, 1 << 10
	buffer := make([]byte, piece+overlap)
	for offset := int64(0); ; offset += piece {
		n, err := file.ReadAt(buffer, offset)
		found := slices.ContainsFunc(needles, func(needle string) bool { return bytes.Contains(buffer[:n], []byte(needle)) })
		if found || err != nil {
			return found
		}
	}
}
