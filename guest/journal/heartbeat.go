package journal

import (
	"log"
	"os"
	"time"

	"github.com/clawguest/clawguest/report"
)

type storedHeartbeat struct {
	versioned
	Incarnation string    `json:"incarnation"`
	At          time.Time `json:"at"`
	report.Heartbeat
}

// SetHeartbeat stores the latest heartbeat for Document, here and in other processes.
func (w *Writer) SetHeartbeat(heartbeat report.Heartbeat) {
	w.mu.Lock()
	w.refresh()
	stored := storedHeartbeat{current, w.identity.Incarnation, time.Now().UTC(), heartbeat}
	w.heartbeat = stored
	inFolder := w.inFolder()
	w.mu.Unlock()
	if !inFolder {
		return
	}
	if err := w.folder.save(heartbeatName, stored); err != nil {
		log.Printf("cannot store the heartbeat: %v", err)
		// An old one would show a turn that has long ended.
		_ = os.Remove(w.folder.path(heartbeatName))
	}
}
