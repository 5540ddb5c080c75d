package turnwatch

import (
	"context"
	"errors"
	"log"
	"slices"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report/catalog"
)

// unreachableError is a failure to connect to a port.
type unreachableError struct {
	error
	port int
}

func (e unreachableError) Unwrap() error { return e.error }

// connect opens a connection to the config's endpoint, or else to the last one that worked:
// a gateway keeps its port and password until it restarts, whatever the file says.
func connect[C any](ctx context.Context, w *Watcher, open func(context.Context, openclawconfig.Endpoint) (*C, error)) (*C, error) {
	var candidates []openclawconfig.Endpoint
	var failure error
	if current, err := w.options.Endpoint(); err == nil {
		candidates = append(candidates, current.Endpoint)
	} else {
		failure = err
	}
	w.mu.Lock()
	if w.lastEndpoint.Port != 0 && !slices.Contains(candidates, w.lastEndpoint) {
		candidates = append(candidates, w.lastEndpoint)
	}
	w.mu.Unlock()

	for _, endpoint := range candidates {
		conn, err := open(ctx, endpoint)
		if err == nil {
			w.mu.Lock()
			w.lastEndpoint = endpoint
			w.mu.Unlock()
			return conn, nil
		}
		if failure == nil {
			failure = unreachableError{err, endpoint.Port}
		}
	}
	return nil, failure
}

// warn reports that turns are not being watched, unless the same warning is active.
func (w *Watcher) warn(err error) {
	warning, facts := catalog.TurnsUnseenConfig, catalog.Facts{}
	if unreachable, ok := errors.AsType[unreachableError](err); ok {
		warning, facts.Port = catalog.TurnsUnseen, unreachable.port
	}
	if refusal, ok := errors.AsType[*wsclient.RefusedError](err); ok {
		warning = catalog.TurnsUnseenRefused
		if refusal.Credentials() {
			warning = catalog.TurnsUnseenCredentials
		}
	}
	if errors.Is(err, wsclient.ErrSecretUnknown) {
		warning = catalog.GatewaySecretUnknown
	}
	changed := w.connectionWarning.Raise(warning.Note(facts))
	if changed {
		log.Printf("cannot watch turns: %v", err)
	}
}
