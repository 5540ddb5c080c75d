package elasticclaw

import (
	"context"
	"database/sql"
	"net/http"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

// Route is where guests report, beneath the hub's address.
const Route = "/api/guests"

// Claws is the part of the hub that acts on a guest's news.
type Claws interface {
	// Notify posts a line in the claw's chat.
	Notify(clawID, text string)
	// Stop is the hub's usual stop path. It should pass over a claw that is still
	// being bootstrapped, since that has attempts of its own.
	Stop(clawID, reason string)
}

// Mount adds the receiver to the hub's routes and its tables to the hub's SQLite database.
func Mount(ctx context.Context, mux *http.ServeMux, db *sql.DB, secret string, claws Claws) (*receiver.Receiver, error) {
	guests, err := receiver.New(ctx, receiver.Options{
		DB:           db,
		Authenticate: receiver.TokenAuthenticator(secret),
		OnChange: func(change receiver.Change) {
			if reason := StopReason(change.Now); reason != "" {
				claws.Stop(change.Now.ID, reason)
			} else if change.Now.Failure != nil || change.WasClass != "" {
				claws.Notify(change.Now.ID, receiver.Summary(change.Now))
			}
		},
	})
	if err == nil {
		mux.Handle("POST "+Route+wire.Path, guests)
	}
	return guests, err
}

// StopReason is empty unless the agent has failed for good. It opens with a phrase
// that the hub's classifier knows, so that a workflow run gets a new sandbox.
func StopReason(doc report.Document) string {
	if !doc.Terminal || doc.Failure == nil {
		return ""
	}
	switch doc.Status {
	case report.StatusWorkspaceIncomplete:
		return "workspace incomplete: " + receiver.Summary(doc)
	case report.StatusBootstrapFailed:
		return "bootstrap failed: " + receiver.Summary(doc)
	default:
		return "agent unresponsive: " + receiver.Summary(doc)
	}
}
