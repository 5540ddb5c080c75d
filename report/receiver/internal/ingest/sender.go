package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

// This file keeps apart the sandboxes that share a token. Each sends a random key with
// its deliveries, and an incarnation belongs to the key that it was begun with.

// Sender is what a delivery's token has shown of its sender.
type Sender struct {
	// SharedToken means that other sandboxes have the same token, so it does not show which of them this is.
	SharedToken bool
	// Labels have been verified by the authenticator, and must not be modified.
	Labels map[string]string
}

// The refusals of a sender with a shared token.
var (
	ErrIDInUse      = errors.New("a run in another sandbox has this id, and is alive")
	ErrOtherSandbox = errors.New("that incarnation or run was begun by another sandbox")
)

// IsIntrusion reports whether err refuses a sender what belongs to another sandbox.
func IsIntrusion(err error) bool {
	return errors.Is(err, ErrIDInUse) || errors.Is(err, ErrOtherSandbox)
}

// noKey marks an incarnation that was begun with a shared token and no key. Only its random name protects it.
const noKey = "none"

// keyHash returns the [record.Sandbox].KeyHash of an incarnation that d begins.
func (s Sender) keyHash(d *wire.Delivery) string {
	switch {
	case d.SandboxKey != "":
		sum := sha256.Sum256([]byte(d.SandboxKey))
		return hex.EncodeToString(sum[:16])
	case s.SharedToken:
		return noKey
	default:
		return ""
	}
}

// checkNames refuses a delivery that names another sandbox's incarnation or runner.
func (s Sender) checkNames(rec *record.Record, d *wire.Delivery) error {
	if !s.SharedToken {
		return nil
	}
	key := s.keyHash(d)
	for i := range rec.Sandboxes {
		other := &rec.Sandboxes[i]
		// A run that began with a token of its own and no key takes its runner along when it gets one.
		namesRun := d.Runner != "" && d.Runner == other.Runner && other.KeyHash != ""
		if (d.Incarnation == other.Name || namesRun) && other.KeyHash != key {
			return ErrOtherSandbox
		}
	}
	return nil
}

// CheckRunner returns [ErrOtherSandbox] if the sender may not wait for the commands of the runner that d names. d may be nil.
func (ed *Editor) CheckRunner(ctx context.Context, id string, d *wire.Delivery, from Sender) error {
	if !from.SharedToken || d.GetRunner() == "" {
		return nil
	}
	views, err := ed.Table.Read(ctx, id)
	if err != nil || len(views) == 0 {
		return err
	}
	return from.checkNames(views[0].Record, d)
}

// checkSender refuses what the sender's token does not allow, and binds its incarnation to its key.
func (p *plan) checkSender() error {
	if err := p.from.checkNames(p.next, p.delivery); err != nil {
		return err
	}
	if p.isNew && p.mustLeaveOwner() {
		// To store it would push the owner's earlier incarnations out of the history.
		return ErrIDInUse
	}
	if p.sender.KeyHash == "" {
		p.sender.KeyHash = p.from.keyHash(p.delivery)
	}
	p.sender.SharedToken = p.sender.SharedToken || p.from.SharedToken
	return nil
}

// mustLeaveOwner reports whether the id is with a living run that the sender cannot show to be of its own sandbox.
func (p *plan) mustLeaveOwner() bool {
	if !p.from.SharedToken || p.role == owner || !p.next.Connected {
		return false
	}
	key := p.from.keyHash(p.delivery)
	return key == noKey || key != p.next.Owner().KeyHash
}

// protectedSandboxes is how many of a guest's oldest sandboxes are never dropped to make room. Where a token
// is shared that is the first, since any other sandbox could push it out by beginning new ones after its end.
func protectedSandboxes(rec *record.Record) int {
	if slices.ContainsFunc(rec.Sandboxes, func(s record.Sandbox) bool { return s.SharedToken }) {
		return 1
	}
	return 0
}
