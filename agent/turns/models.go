package turns

import "slices"

// Models lists the configured models of each [Session.Profile]: the primary, then its
// fallbacks. The entry for "" is the default. A report names a model only if it is here.
type Models map[string][]string

func (m Models) hasFallback(profile string) bool {
	chain, own := m[profile]
	if !own {
		chain = m[""]
	}
	return len(chain) > 1
}

func (m Models) contains(model string) bool {
	for _, chain := range m {
		if model != "" && slices.Contains(chain, model) {
			return true
		}
	}
	return false
}
