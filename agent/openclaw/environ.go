package openclaw

import (
	"cmp"
	"crypto/rand"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/clawguest/clawguest/internal/atomicfile"
)

// tokenFile, in the guest's state folder, holds the token that a gateway with no secret of its own is given.
// A later guest that adopts the gateway needs it.
const tokenFile = "gateway-token"

// Environ returns the variables that the gateway gets beyond the guest's own.
func (a *Agent) Environ() (variables []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(a.added)) {
		variables = append(variables, name+"="+a.added[name])
	}
	return variables
}

// gatewayGetenv reads the environment as the gateway has it.
func (a *Agent) gatewayGetenv(name string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.added[name], a.getenv(name))
}

// chooseEnviron works out what to add to the environment of a gateway that is about to start, or was added to an adopted one's.
func (a *Agent) chooseEnviron(adopted bool) {
	// Otherwise a gateway that sees systemd's variables exits to be restarted, and one that updates itself detaches.
	added := map[string]string{"OPENCLAW_NO_RESPAWN": "1"}
	if path := a.policy.CopyPath(); path != "" && a.unapplied.Load() == nil {
		added["OPENCLAW_CONFIG_PATH"] = path
	}
	if config, readable := a.config(); readable && config.MakesUpToken(a.words) {
		added["OPENCLAW_GATEWAY_TOKEN"] = a.token(adopted)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.added = added
}

// token makes and stores a token for a new gateway, or reads that of an adopted one.
func (a *Agent) token(adopted bool) string {
	path := filepath.Join(a.host.StateDir, tokenFile)
	if adopted {
		stored, _ := os.ReadFile(path) // Without it, the watcher says that the secret is unknown.
		return string(stored)
	}
	token := rand.Text() + rand.Text()
	if err := atomicfile.Write(path, []byte(token), 0o600); err != nil {
		log.Printf("cannot store the gateway's token for a later guest: %v", err)
	}
	return token
}
