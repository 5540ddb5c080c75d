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
	"github.com/clawguest/clawguest/hub/kube"
	"github.com/clawguest/clawguest/hub/postgres"
	"github.com/clawguest/clawguest/hub/replica"
	"github.com/clawguest/clawguest/hub/webhook"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/retry"
	"github.com/clawguest/clawguest/report/sqlstore"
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

	// PublicURL is where people reach the page, for links to it. It may be nil.
	PublicURL *url.URL

	// Webhook and ElasticClaw are nil when they are disabled.
	Webhook          *url.URL
	WebhookKeys      [][]byte
	ElasticClaw      *url.URL
	ElasticClawToken string

	// Cluster is nil unless the hub watches the pods that Pods selects.
	Cluster *kube.Client
	Pods    kube.Config
}

// These make the tables of the webhook and of retries.
var (
	sqliteSteps = []sqlstore.Step{
		{From: 0, To: 1, SQL: webhook.Schema},
		{From: 1, To: 2, SQL: retry.Schema(retriesTable)},
		{From: 2, To: 3, SQL: webhook.SchemaForQueues},
	}
	postgresSteps = []sqlstore.Step{{From: 0, To: 1, SQL: webhook.PostgresSchema + retry.Schema(retriesTable)}}
)

const retriesTable = "elasticclaw_retries"

// Hub is a receiver with its databases open.
type Hub struct {
	config Config
	// records is the receiver's database, and outbound that of the webhook, of retries and of pods.
	records, outbound *sql.DB
	guests            *receiver.Receiver
	webhook           *webhook.Sender
	retrier           *retry.Retrier
	elasticClaw       *clawapi.Client
	watcher           *kube.Watcher
	// opened is what Close closes, from last to first.
	opened []io.Closer
}

// Open opens the databases and finds the living guests.
func Open(ctx context.Context, config Config) (*Hub, error) {
	fitMemoryLimit()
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
	h.outbound, err = data.Database(ctx, outboundFile)
	if err != nil {
		return err
	}
	h.opened = append(h.opened, h.outbound)
	if err := sqlstore.For(h.outbound).Migrate(ctx, sqlstore.UserVersion, sqliteSteps...); err != nil {
		return fmt.Errorf("cannot prepare %s in %s: %w", outboundFile, data, err)
	}
	h.records, err = data.Database(ctx, recordsFile)
	if err != nil {
		return err
	}
	h.opened = append(h.opened, h.records)
	return nil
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
	store := postgres.StoreOf(db)
	if err := store.Migrate(ctx, sqlstore.VersionTable("clawguest_hub_schema"), postgresSteps...); err != nil {
		return fmt.Errorf("cannot prepare the hub's tables in PostgreSQL: %w", err)
	}
	return store.MigrateReceiver(ctx)
}

func (h *Hub) start(ctx context.Context) (err error) {
	c := h.config
	if c.Webhook != nil {
		h.webhook = webhook.New(h.outbound, c.Webhook, c.WebhookKeys, receiver.Summary, c.Log)
		h.webhook.Page = c.PublicURL
	}
	if c.ElasticClaw != nil {
		h.elasticClaw = &clawapi.Client{Hub: c.ElasticClaw, Token: c.ElasticClawToken}
		h.retrier, err = retry.New(ctx, h.outbound, retriesTable, c.Limits.KeepFor)
		if err != nil {
			return err
		}
	}
	options := c.Limits
	options.DB, options.Authenticate = h.records, receiver.RotatingAuthenticator(c.HubSecret, c.PreviousHubSecret)
	options.Alert, options.OnChange, options.Logger, options.Grace = h.enqueueWebhook, h.observeChange, c.Log, 2*options.OfflineAfter
	if err := h.acceptFleetTokens(ctx, &options); err != nil {
		return err
	}
	if c.Cluster != nil {
		h.watcher, err = kube.New(ctx, c.Pods, c.Cluster, sqlstore.For(h.outbound), c.Log)
		if err != nil {
			return err
		}
		h.opened = append(h.opened, h.watcher)
		options.Authenticators = append(options.Authenticators, h.watcher.Authenticate)
	}
	store, peers := sqlstore.For(h.records), cluster.Peers(&cluster.Single{})
	place := fmt.Sprintf("%s in %s", recordsFile, c.Data)
	if c.Database != "" {
		peers, place = replica.New(postgres.StoreOf(h.records)), "PostgreSQL"
	}
	h.guests, err = receiver.NewReplica(ctx, options, store, peers)
	if err != nil {
		return fmt.Errorf("cannot use %s: %w", place, err)
	}
	h.opened = append(h.opened, h.guests)
	return nil
}

func (h *Hub) observeChange(change receiver.Change) {
	if h.watcher != nil {
		h.watcher.Observe(change.Now)
	}
	if doc := change.Now; doc.Failure != nil || change.WasClass != "" {
		h.config.Log.Info("status", "guest", doc.ID, "now", receiver.Summary(doc))
	}
}

func (h *Hub) enqueueWebhook(change receiver.Change, incident receiver.Incident) error {
	if h.webhook == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), cluster.JobTimeout/2)
	defer cancel()
	return h.webhook.Observe(ctx, change, incident)
}

// Close finishes the writes in progress and closes the databases.
func (h *Hub) Close() error {
	var err error
	for _, closer := range slices.Backward(h.opened) {
		err = errors.Join(err, closer.Close())
	}
	return err
}
