package elasticclaw

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

const progressSchema = `
CREATE TABLE clawguest_claws (id TEXT PRIMARY KEY, updated INTEGER NOT NULL, progress TEXT NOT NULL);`

// progress is what has been done about a claw. It is stored, so that a hub that
// restarts neither repeats itself nor forgets a continuation.
type progress struct {
	// Said names the chat's last line, and Unsettled says that it will need another after it.
	Said      string `json:"said,omitempty"`
	Unsettled bool   `json:"unsettled,omitempty"`
	// Working says that the agent has been given a task, and that the hub has not seen it finished.
	Working bool `json:"working,omitempty"`
	// FirstCause is why the first of the claw's sandboxes was given up, and FirstSandbox is that one's incarnation.
	FirstCause   string `json:"first_cause,omitempty"`
	FirstSandbox string `json:"first_sandbox,omitempty"`
	sandbox
}

// sandbox is the part of a claw's progress that starts afresh with each of its sandboxes.
type sandbox struct {
	Incarnation string `json:"incarnation"`
	// Retired says that the hub has given this sandbox up, or has been asked to.
	Retired bool `json:"retired,omitempty"`
	// Successor is what has been seen of the hub's attempt to replace a retired sandbox.
	Successor successor `json:"successor,omitempty"`
	// Replacement says that the chat still speaks of an earlier sandbox.
	Replacement bool `json:"replacement,omitempty"`
	// Cause is the summary of the failure that a loss of the sandbox would leave on record.
	Cause string `json:"cause,omitempty"`
	// Recorded is what the adapter last put in the claw's record.
	Recorded string `json:"recorded,omitempty"`
	// Guided is the key of the loop that the agent was last given guidance on, while one is active.
	Guided string `json:"guided,omitempty"`
	// Interruption is the key of the last interrupted turn that was taken up.
	Interruption string        `json:"interruption,omitempty"`
	Pending      pendingAnswer `json:"owed,omitzero"`
	// Repairs counts the restarts since the agent last took a prompt.
	Repairs int `json:"repairs,omitempty"`
	// BridgeRestarted says that the bridge has been restarted, and has not connected since.
	BridgeRestarted bool `json:"bridge_restarted,omitempty"`
	// Read is the last report that was searched for notices. It is 0 where an earlier release followed the sandbox.
	Read uint64 `json:"read,omitempty"`
	// FellBackAt is when a fallback model last answered.
	FellBackAt time.Time `json:"fell_back_at,omitzero"`
}

// successor is the state of a new sandbox whose guest has not reported. It is empty if none is expected.
type successor string

const (
	successorAwaited  successor = "awaited"
	successorStarting successor = "starting"
)

// pendingAnswer is the answer to an interrupted turn, which will not come without a prompt.
type pendingAnswer struct {
	// Key names what cut the turn off. Inferred says that the guest reported no interruption,
	// and Bridge that it was the bridge that went.
	Key      string `json:"key"`
	Inferred bool   `json:"inferred,omitempty"`
	Bridge   bool   `json:"bridge,omitempty"`
	// Lost says that a prompt started no turn, and Repeats how many times that has happened.
	Lost    bool `json:"lost,omitempty"`
	Repeats int  `json:"repeats,omitempty"`
	// Replaced says that the work was begun in another sandbox.
	Replaced bool `json:"replaced,omitempty"`
	// LastPrompt is the digest of the claw's last prompt when the answer became pending.
	LastPrompt string `json:"last_prompt,omitempty"`
	// Overtaken says that the agent has had another prompt since, whose answer settles nothing.
	Overtaken bool `json:"overtaken,omitempty"`
	// Prompted says that the continuation has been sent, and Failed is the key of the latest failed turn until then.
	Prompted bool   `json:"prompted,omitempty"`
	Failed   string `json:"failed,omitempty"`
	// Ran says that a turn has been seen since.
	Ran bool `json:"ran,omitempty"`
}

func loadProgress(ctx context.Context, db *sql.DB, id string) (p progress, err error) {
	var stored string
	err = db.QueryRowContext(ctx, `SELECT progress FROM clawguest_claws WHERE id = ?`, id).Scan(&stored)
	if errors.Is(err, sql.ErrNoRows) {
		return p, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(stored), &p)
	}
	if err != nil {
		return p, fmt.Errorf("cannot read the claw's row in clawguest_claws: %w", err)
	}
	return p, nil
}

func (p progress) save(ctx context.Context, db *sql.DB, id string) error {
	stored, _ := json.Marshal(p) // It holds only plain values.
	_, err := db.ExecContext(context.WithoutCancel(ctx), `INSERT OR REPLACE INTO clawguest_claws VALUES (?, ?, ?)`, id, time.Now().UnixMilli(), string(stored))
	return err
}

func dropOldProgress(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, `DELETE FROM clawguest_claws WHERE updated < ?`, time.Now().Add(-2*keepFor).UnixMilli())
	return err
}
