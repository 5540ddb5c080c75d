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

	"github.com/clawguest/clawguest/hub/api"
	"github.com/clawguest/clawguest/hub/clawapi"
	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/hub/webhook"
	"github.com/clawguest/clawguest/internal/retry"
	"github.com/clawguest/clawguest/internal/sqlmigrate"
	"github.com/clawguest/clawguest/internal/sqlstore"
	"github.com/clawguest/clawguest/internal/sqlstore/postgres"
	"github.com/clawguest/clawguest/report/receiver"
)

// Config is a hub's validated settings.
type Config struct {
	// Data is a folder that the caller has locked, for SQLite's files. With Database, a
	// PostgreSQL URL, the hub is a replica and needs none.
	Data     datadir.Dir
	Database string
	// PreviousHubSecret and ViewerToken may be empty.
	HubSecret, PreviousHubSecret string
	OperatorToken, ViewerToken   string
	Enrolment                    api.Enrolment
	// TLS is nil for cleartext.
	TLS *tls.Config
	Log *slog.Logger

	// Limits has the receiver's times and limits. Its other fields are ignored.
	Limits receiver.Options
	// Drain is how long the hub keeps serving after it has said that it is not ready.
	Drain time.Duration

	// Webhook and ElasticClaw are nil when they are disabled.
	Webhook          *url.URL
	WebhookKeys      [][]byte
	ElasticClaw      *url.URL
	ElasticClawToken string
}

// These build the tables of the webhook and of retries. New steps go at the end.
var (
	sqliteSteps   = []string{webhook.Schema, retry.Schema(retriesTable), webhook.SchemaForQueues}
	postgresSteps = []string{webhook.PostgresSchema + retry.Schema(retriesTable)}
)

const retriesTable = "elasticclaw_retries"

// Hub is a receiver with its databases open.
type Hub struct {
	config Config
	// records is the receiver's database, and outbound that of the webhook and of retries.
	records, outbound *sql.DB
	guests            *receiver.Receiver
	webhook           *webhook.Sender
	retrier           *retry.Retrier
	elasticClaw       *clawapi.Client
	// opened is what Close closes, from last to first.
	opened []io.Closer
}

// Open opens the databases and finds the living guests.
func Open(ctx context.Context, config Config) (*Hub, error) {
	h := &Hub{config: config}
	open := h.openSQLite
	if config.Database != "" {
		open = h.openPostgres
	}
	err := open(ctx)
	if err == nil {
		err = h.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// The files of a hub on SQLite. There are two, so that the webhook's writes never block a guest's.
const (
	recordsFile  = "guests.db"
	outboundFile = "hub.db"
)

func (h *Hub) openSQLite(ctx context.Context) (err error) {
	data := h.config.Data
	if h.outbound, err = data.Database(ctx, outboundFile); err != nil {
		return err
	}
	h.opened = append(h.opened, h.outbound)
	if err := sqlmigrate.Up(ctx, h.outbound, sqlmigrate.UserVersion, sqliteSteps...); err != nil {
		return fmt.Errorf("cannot prepare %s in %s: %w", outboundFile, data, err)
	}
	if h.records, err = data.Database(ctx, recordsFile); err == nil {
		h.opened = append(h.opened, h.records)
	}
	return err
}

func (h *Hub) openPostgres(ctx context.Context) error {
	db, err := postgres.Open(ctx, h.config.Database)
	if err != nil {
		return err
	}
	h.records, h.outbound, h.opened = db, db, append(h.opened, db)
	// An import has no secrets.
	if h.config.HubSecret != "" {
		member, err := join(ctx, db, h.config)
		if err != nil {
			return err
		}
		h.opened = append(h.opened, member)
	}
	if err := sqlstore.For(db).Migrate(ctx, sqlmigrate.Table("clawguest_hub_schema"), postgresSteps...); err != nil {
		return fmt.Errorf("cannot prepare the hub's tables in PostgreSQL: %w", err)
	}
	return nil
}

func (h *Hub) start(ctx context.Context) (err error) {
	c := h.config
	if c.Webhook != nil {
		h.webhook = webhook.New(h.outbound, c.Webhook, c.WebhookKeys, receiver.Summary, c.Log)
	}
	if c.ElasticClaw != nil {
		h.elasticClaw = &clawapi.Client{Hub: c.ElasticClaw, Token: c.ElasticClawToken}
		if h.retrier, err = retry.New(ctx, h.outbound, retriesTable, c.Limits.KeepFor); err != nil {
			return err
		}
	}
	options := c.Limits
	options.DB, options.Authenticate = h.records, receiver.RotatingAuthenticator(c.HubSecret, c.PreviousHubSecret)
	options.Announce, options.OnChange, options.Logger, options.Grace = h.enqueueWebhook, h.logChange, c.Log, 2*options.OfflineAfter
	if h.guests, err = receiver.New(ctx, options); err != nil {
		place := "PostgreSQL"
		if c.Database == "" {
			place = fmt.Sprintf("%s in %s", recordsFile, c.Data)
		}
		return fmt.Errorf("cannot use %s: %w", place, err)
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
	ctx, cancel := context.WithTimeout(context.Background(), sqlstore.JobTimeout/2)
	defer cancel()
	return h.webhook.Observe(ctx, change.Now, change.Past)
}

// Close finishes the writes in progress and closes the databases.
func (h *Hub) Close() error {
	var err error
	for _, closer := range slices.Backward(h.opened) {
		err = errors.Join(err, closer.Close())
	}
	return err
}
