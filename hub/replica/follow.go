package replica

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// CatchUp implements [cluster.Peers].
func (p *Peers) CatchUp(ctx context.Context) error {
	p.reading.Lock()
	defer p.reading.Unlock()
	var author string
	var body []byte
	q := sqlstore.SQL(`SELECT number, replica, CASE WHEN replica != $1 THEN body END FROM clawguest_bulletins WHERE number > $2 ORDER BY number`, p.name, p.cursor)
	err := p.db.Query(ctx, q, []any{&p.cursor, &author, &body}, func() error {
		if author != p.name {
			p.takeRow(author, body)
		}
		return nil
	})
	if err != nil {
		if ctx.Err() == nil {
			p.requireReload()
		}
		return fmt.Errorf("cannot read the database: %w", err)
	}
	return nil
}

// takeRow skips a row that cannot be decoded, which so counts as its author's silence.
func (p *Peers) takeRow(author string, body []byte) {
	updates, err := cluster.Decode(body)
	if err != nil {
		return
	}
	for _, u := range updates {
		p.local.Learn(u)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.others[author] = time.Now()
}

// Notification implements [cluster.Peers].
func (p *Peers) Notification(u cluster.Update) []sqlstore.Statement {
	text, _ := json.Marshal(u) // It holds only strings, numbers and bools.
	return []sqlstore.Statement{p.db.Notify(p.name + " " + string(text))}
}

// reloadRequest is the notification of [RequestReload].
const reloadRequest = "reload"

// RequestReload tells the running replicas that something other than a replica has changed guests' records.
func RequestReload(ctx context.Context, db Database) error {
	_, err := sqlstore.Run(ctx, db, db.Notify(reloadRequest))
	return err
}

func (p *Peers) hear(notification string) {
	if notification == reloadRequest {
		p.requireReload()
		return
	}
	author, body, _ := strings.Cut(notification, " ")
	var u cluster.Update
	if err := json.Unmarshal([]byte(body), &u); err == nil && author != p.name {
		p.local.Learn(u)
	}
}

func (p *Peers) requireReload() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mayHaveMissed = true
}

func (p *Peers) reloadIfRequired(ctx context.Context) error {
	p.mu.Lock()
	required := p.mayHaveMissed
	p.mayHaveMissed = false
	p.mu.Unlock()
	if !required {
		return nil
	}
	err := p.rewind(ctx)
	if err == nil {
		err = p.local.Reload(ctx)
	}
	if err != nil {
		p.requireReload()
	}
	return err
}

// rewind moves the cursor back if the database has lost its last rows, as it can in a failover.
func (p *Peers) rewind(ctx context.Context) error {
	p.reading.Lock()
	defer p.reading.Unlock()
	var last int64
	return p.db.Query(ctx, sqlstore.SQL(`SELECT coalesce(max(number), 0) FROM clawguest_bulletins`), []any{&last}, func() error {
		p.cursor = min(p.cursor, last)
		return nil
	})
}
