package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/guest/uplink"
)

// DefaultID is the id of a guest that nothing names.
func DefaultID() string {
	if host, _ := os.Hostname(); host != "" {
		return host
	}
	return "localhost"
}

// JournalOptions keep the id in the journal unless the settings give one, so that a bare
// `clawguest status` speaks of the run that it sits beside.
func (s Settings) JournalOptions() journal.Options {
	host, _ := os.Hostname()
	return journal.Options{ID: s.ID, DefaultID: DefaultID(), Sandbox: journal.Sandbox(os.Getenv), Host: host, Destination: s.Hub}
}

// HubTarget is the hub, as the guest with that id reaches it.
func (s Settings) HubTarget(id string) uplink.Target {
	return uplink.Target{Address: s.Hub, ID: id, Token: s.HubToken, TokenFile: s.HubTokenFile, CAFile: s.HubCA, AllowCleartext: s.HubAllowCleartext}
}

// InFolder returns the settings with another state folder. The default log of --detach moves with it.
func (s Settings) InFolder(dir string) Settings {
	if s.Log == s.defaultLog() {
		s.Log = filepath.Join(dir, filepath.Base(s.Log))
	}
	s.StateDir = dir
	return s
}

func (s Settings) defaultLog() string { return filepath.Join(s.StateDir, "agent.log") }

// hubSecrets are the beginnings of the variables that hold a secret of the guest's or of clawguest-hub's.
// A database's address has its password, and a chat tool's webhook URL is all that it takes to post there.
var hubSecrets = []string{
	"CLAWGUEST_HUB_TOKEN", "CLAWGUEST_HUB_SECRET", "CLAWGUEST_HUB_DATABASE", "CLAWGUEST_OPERATOR_TOKEN", "CLAWGUEST_VIEWER_TOKEN",
	"CLAWGUEST_WEBHOOK_SECRET", "CLAWGUEST_WEBHOOK_URL", "CLAWGUEST_ELASTICCLAW_TOKEN",
}

// AgentEnviron is the environment of the agent, its sidecars and the probes: this process's, without the hub's secrets.
func AgentEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(hubSecrets, func(secret string) bool { return strings.HasPrefix(variable, secret) })
	})
}

// PostMortems is where post-mortems are kept. It masks the hub's token, which may have come from a file, and the secrets in the agent's config.
func (s Settings) PostMortems(secrets func() []string) postmortem.Folder {
	return postmortem.Folder{Dir: s.StateDir, Secrets: func() []string { return append(secrets(), s.currentToken()) }}
}
