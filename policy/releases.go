package policy

import (
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig"
)

// The first OpenClaw release on which each behaviour was seen. A release between two that
// were examined is treated like the older one.
const (
	oldestSupported        = "2026.5.20"
	firstToDeliverFallback = "2026.7.1"
	firstWithMoreProviders = "2026.7.1-2"
	firstToRenameRuntime   = "2026.7.1"
	lastToKeepCodex        = "2026.7.1-2"
	firstWithToolMatcher   = "2026.9.6"
)

func tooOld(version string) bool {
	return version != "" && openclawconfig.CompareVersions(version, oldestSupported) < 0
}

// timeoutLeavesCodex reports whether a timeout for OpenAI may make the release run that provider's
// models on its built-in runtime in place of Codex, as 2026.8.2 does.
func timeoutLeavesCodex(version string) bool {
	return version == "" || openclawconfig.CompareVersions(version, lastToKeepCodex) > 0
}

// builtInRuntime is the id of OpenClaw's built-in runtime. Later releases still take the old one.
func builtInRuntime(version string) string {
	if version != "" && openclawconfig.CompareVersions(version, firstToRenameRuntime) >= 0 {
		return "openclaw"
	}
	return "pi"
}

// The providers that OpenClaw bundles, without those that a later release dropped.
const (
	bundledProviders = `
		amazon-bedrock amazon-bedrock-mantle anthropic anthropic-vertex arcee byteplus byteplus-plan cerebras chutes
		cloudflare-ai-gateway codex comfy copilot-proxy dashscope deepinfra deepseek fal fireworks github-copilot
		google google-antigravity google-gemini-cli google-vertex groq huggingface kilocode kimi kimi-coding litellm
		lmstudio microsoft-foundry minimax minimax-portal mistral modelstudio moonshot nvidia ollama openai opencode
		opencode-go openrouter qianfan qwen qwencloud sglang stepfun stepfun-plan synthetic tencent-tokenhub together
		venice vercel-ai-gateway vllm volcengine volcengine-plan vydra xai xiaomi zai`
	laterProviders = `
		azure-openai-responses claude-cli gmi gmi-cloud gmicloud meta moonshot-ai moonshotai novita novita-ai
		novitaai ollama-cloud tencent-tokenplan xiaomi-token-plan z-ai z.ai`
)

// takesTimeoutAlone reports whether the release accepts an entry for the provider
// that has no baseUrl and no models. For any other, such an entry stops the gateway.
func takesTimeoutAlone(provider, version string) bool {
	providers := bundledProviders
	switch {
	case tooOld(version):
		return false
	case version == oldestSupported:
		providers += " openai-codex"
	case openclawconfig.CompareVersions(version, firstWithMoreProviders) >= 0:
		providers += laterProviders
	}
	return slices.Contains(strings.Fields(providers), provider)
}
