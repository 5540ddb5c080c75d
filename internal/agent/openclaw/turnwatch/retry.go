package turnwatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
)

// Retry asks the session that failed last to continue: once for each failure, and
// never while a turn runs. The message is from the catalog. The failure stays in
// force until the new turn ends well.
func (w *Watcher) Retry(ctx context.Context) (done bool, message string) {
	w.retrying.Lock()
	defer w.retrying.Unlock()
	ctx, cancel := context.WithTimeout(ctx, w.pace.request)
	defer cancel()

	// Waiting spares the caller a refusal that would last only seconds.
	deciding, decided := context.WithTimeout(ctx, w.pace.request/2)
	defer decided()
	w.await(deciding, func(j *judge) bool { return !j.gap.watching || !j.mayResume() })

	failure, outcome := w.toRetry()
	if outcome == "" {
		outcome = w.resume(ctx, failure)
	}
	return outcome == catalog.TurnRetried, outcome.Fill(catalog.Facts{Name: string(failure.Class)})
}

// toRetry returns the failure to retry, or else why there is none.
func (w *Watcher) toRetry() (condition, catalog.Phrase) {
	w.mu.Lock()
	defer w.mu.Unlock()
	failures := w.judge.failedTurns()
	next := slices.IndexFunc(failures, func(c condition) bool { return !slices.Contains(w.memory.Retried, c.idempotencyKey()) })
	switch {
	case w.judge.busy():
		return condition{}, catalog.TurnRetryBusy
	case w.judge.mayResume() && !w.judge.gap.watching:
		return condition{}, catalog.TurnRetryNoGateway
	case w.judge.mayResume():
		return condition{}, catalog.TurnRetryResuming
	case len(failures) == 0:
		return condition{}, catalog.TurnRetryNeedless
	case next < 0:
		return condition{}, catalog.TurnRetryUsed
	default:
		return failures[next], ""
	}
}

func (w *Watcher) resume(ctx context.Context, failure condition) catalog.Phrase {
	sender, err := connect(ctx, w, wsclient.OpenSender)
	if err != nil {
		return refusedOr(err, catalog.TurnRetryNoGateway)
	}
	defer sender.Close()
	// The list also shows a turn that has been accepted and has sent no event yet.
	sessions, err := sender.Sessions(ctx)
	if err != nil {
		return refusedOr(err, catalog.TurnRetryNoGateway)
	}
	if slices.ContainsFunc(sessions, func(s wsclient.Session) bool { return s.Active }) {
		return catalog.TurnRetryBusy
	}
	outcome := catalog.TurnRetryGone
	if i := slices.IndexFunc(sessions, func(s wsclient.Session) bool { return w.memory.subject(s.Key) == failure.Subject }); i >= 0 {
		if err := sender.Send(ctx, sessions[i].Key, string(catalog.TurnRetryPrompt), failure.idempotencyKey()); err != nil {
			return refusedOr(err, catalog.TurnRetryUnanswered)
		}
		outcome = catalog.TurnRetried
	}
	// A session that is gone uses up its retry too, or it would hide every older failure.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.memory.markRetried(failure.idempotencyKey())
	return outcome
}

func refusedOr(err error, otherwise catalog.Phrase) catalog.Phrase {
	if _, refused := errors.AsType[*wsclient.RefusedError](err); refused {
		return catalog.TurnRetryRefused
	}
	return otherwise
}

// idempotencyKey is the same for one failure in any guest that reads it from the journal.
func (c condition) idempotencyKey() string {
	return fmt.Sprintf("clawguest-retry-%s-%d", strings.ReplaceAll(c.Subject, " ", "-"), c.At.UnixMilli())
}
