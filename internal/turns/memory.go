package turns

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/clawguest/clawguest/internal/atomicfile"
)

const (
	memoryFile    = "turns.json"
	memoryVersion = 1
)

// memory is what a watcher hands on to the next guest. If the file cannot be read
// or written, the watcher works on without it.
type memory struct {
	Version int `json:"version"`
	// Salt keeps a hub from finding a phone number in a session's key by trying them all.
	Salt string `json:"salt"`
	// Retried has the idempotency keys of the latest retries.
	Retried []string `json:"retried"`

	dir string
}

func loadMemory(dir string) *memory {
	m := &memory{dir: dir}
	data, err := os.ReadFile(filepath.Join(dir, memoryFile))
	if dir == "" || err != nil || json.Unmarshal(data, m) != nil || m.Version != memoryVersion || m.Salt == "" {
		m = &memory{Version: memoryVersion, Salt: rand.Text(), dir: dir}
		m.save()
	}
	return m
}

func (m *memory) save() {
	if data, err := json.Marshal(m); err == nil && m.dir != "" {
		_ = atomicfile.Write(filepath.Join(m.dir, memoryFile), append(data, '\n'), 0o600)
	}
}

// subject is a session's name in reports.
func (m *memory) subject(key string) string {
	mac := hmac.New(sha256.New, []byte(m.Salt))
	mac.Write([]byte(key))
	return "session " + hex.EncodeToString(mac.Sum(nil)[:5])
}

func (m *memory) markRetried(key string) {
	if m.Retried = append(m.Retried, key); len(m.Retried) > 2*maxConditions {
		m.Retried = slices.Delete(m.Retried, 0, 1)
	}
	m.save()
}
