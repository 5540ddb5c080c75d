// Package hub opens clawguest-hub's databases and runs its servers.
package hub

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/hub/clawapi"
	"github.com/clawguest/clawguest/internal/hub/datadir"
	"github.com/clawguest/clawguest/internal/hub/webhook"
	"github.com/clawguest/clawguest/internal/retry"
	"github.com/clawguest/clawguest/internal/sqlmigrate"
	"github.com/clawguest/clawguest/report/receiver"
)

// Config is a hub's validated settings.
type Config struct {
	// Data is a folder that the caller has locked.
	Data                     datadir.Dir
	HubSecret, OperatorToken string
	// TLS is nil for cleartext.
	TLS *tls.Config
	Log *slog.Logger

	OfflineAfter, KeepFor time.Duration

	// Webhook and ElasticClaw are nil when they are disabled.
	Webhook          *url.URL
	WebhookKey       []byte
	ElasticClaw      *url.URL
	ElasticClawToken string
}

// migrations build hub.db's schema. New ones go at the end.
var migrations = []string{webhook.Schema, retry.Schema(retriesTable)}

const retriesTable = "elasticclaw_retries"

// Hub is a receiver with its databases open.
type Hub struct {
	config      Config
	records     *sql.DB
	guests      *receiver.Receiver
	webhook     *webhook.Sender
	retrier     *retry.Retrier
	elasticClaw *clawapi.Client
	// opened is what Close closes, from last to first.
	opened []io.Closer
}

// Open opens the databases and loads the guests on record.
func Open(ctx context.Context, config Config) (*Hub, error) {
	h := &Hub{config: config}
	err := h.openOutbound(ctx)
	if err == nil {
		err = h.openReceiver(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// openOutbound opens hub.db, which holds webhook events and retries. It is a separate
// file so that its writes never block a guest's.
func (h *Hub) openOutbound(ctx context.Context) error {
	c := h.config
	db, err := c.Data.Database(ctx, "hub.db")
	if err != nil {
		return err
	}
	h.opened = append(h.opened, db)
	if err := sqlmigrate.Up(ctx, db, sqlmigrate.UserVersion, migrations...); err != nil {
		return fmt.Errorf("cannot prepare hub.db in %s: %w", c.Data, err)
	}
	if c.Webhook != nil {
		h.webhook = webhook.New(db, c.Webhook, c.WebhookKey, receiver.Summary, c.Log)
	}
	if c.ElasticClaw != nil {
		h.elasticClaw = &clawapi.Client{Hub: c.ElasticClaw, Token: c.ElasticClawToken}
		h.retrier, err = retry.New(ctx, db, retriesTable, c.KeepFor)
	}
	return err
}

func (h *Hub) openReceiver(ctx context.Context) (err error) {
	c := h.config
	if h.records, err = c.Data.Database(ctx, "guests.db"); err != nil {
		return err
	}
	h.opened = append(h.opened, h.records)
	h.guests, err = receiver.New(ctx, receiver.Options{
		DB: h.records, Authenticate: receiver.TokenAuthenticator(c.HubSecret), Announce: h.enqueueWebhook, OnChange: h.logChange,
		Logger: c.Log, OfflineAfter: c.OfflineAfter, Grace: 2 * c.OfflineAfter, KeepFor: c.KeepFor,
	})
	if err != nil {
		return fmt.Errorf("cannot use guests.db in %s: %w", c.Data, err)
	}
	h.opened = append(h.opened, h.guests)
	return nil
}

func (h *Hub) logChange(change receiver.Change) {
	if doc := change.Now; doc.Failure != nil || change.WasClass != "" {
		h.config.Log.Info("status", "guest", doc.ID, "now", receiver.Summary(doc))
	}
}

func (h *Hub) enqueueWebhook(change receiver.Change) error {
	if h.webhook == nil {
		return nil
	}
	return h.webhook.Observe(context.Background(), change.Now, change.Past)
}

// Close finishes the writes in progress and closes the databases.
func (h *Hub) Close() error {
	var err error
	for _, closer := range slices.Backward(h.opened) {
		err = errors.Join(err, closer.Close())
	}
	return err
}
