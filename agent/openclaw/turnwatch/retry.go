package turnwatch

import (
	"context"
	"errors"
	"log"
	"slices"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Retry asks the session that failed last to continue: once for each failure, and
// never while a turn runs. The message is from the catalog. The failure stays
// active until the new turn ends well.
func (w *Watcher) Retry(ctx context.Context) (done bool, message string) {
	w.retrying.Lock()
	defer w.retrying.Unlock()
	ctx, cancel := context.WithTimeout(ctx, w.delays.request)
	defer cancel()

	// Wait for the gateway to decide whether it resumes the turn, which takes only seconds.
	deciding, decided := context.WithTimeout(ctx, w.delays.request/2)
	defer decided()
	w.await(deciding, func(tr *tracker) bool { return !tr.gatewayRunning || !tr.judge.MayResume() })

	failure, outcome := w.toRetry()
	if outcome == "" {
		outcome = w.sendRetry(ctx, failure)
	}
	return outcome == catalog.TurnRetried, outcome.Fill(catalog.Facts{Name: string(failure.Class)})
}

// toRetry returns the failure to retry, or else why there is none.
func (w *Watcher) toRetry() (report.Failure, catalog.Phrase) {
	w.mu.Lock()
	defer w.mu.Unlock()
	judge := w.tracker.judge
	failures := judge.Retryable()
	next := slices.IndexFunc(failures, func(f report.Failure) bool { return !w.store.Retried(f) })
	switch {
	case judge.Busy():
		return report.Failure{}, catalog.TurnRetryBusy
	case judge.MayResume() && !w.tracker.gatewayRunning:
		return report.Failure{}, catalog.TurnRetryNoGateway
	case judge.MayResume():
		return report.Failure{}, catalog.TurnRetryResuming
	case len(failures) == 0:
		return report.Failure{}, catalog.TurnRetryNeedless
	case next < 0:
		return report.Failure{}, catalog.TurnRetryUsed
	default:
		return failures[next], ""
	}
}

// sendRetry sends the retry prompt on a connection of its own, and returns the outcome.
func (w *Watcher) sendRetry(ctx context.Context, failure report.Failure) catalog.Phrase {
	sender, err := connect(ctx, w, wsclient.OpenSender)
	if err != nil {
		return retryFailed(err, catalog.TurnRetryNoGateway)
	}
	defer sender.Close()
	// The list also shows a turn that has been accepted and has sent no event yet.
	sessions, err := sender.Sessions(ctx)
	if err != nil {
		return retryFailed(err, catalog.TurnRetryNoGateway)
	}
	if slices.ContainsFunc(sessions, func(s wsclient.Session) bool { return s.Active }) {
		return catalog.TurnRetryBusy
	}
	outcome := catalog.TurnRetryGone
	if i := slices.IndexFunc(sessions, func(s wsclient.Session) bool { return w.tracker.subjectOf(s.Key) == failure.Subject }); i >= 0 {
		if err := sender.Send(ctx, sessions[i].Key, string(catalog.TurnRetryPrompt), turns.RetryKey(failure)); err != nil {
			return retryFailed(err, catalog.TurnRetryUnanswered)
		}
		outcome = catalog.TurnRetried
	}
	// A session that is gone uses up its retry too, or it would hide every older failure.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.store.MarkRetried(failure)
	return outcome
}

// retryFailed logs err, and returns the outcome for a refusal or else the one given.
func retryFailed(err error, otherwise catalog.Phrase) catalog.Phrase {
	log.Printf("cannot retry the turn: %v", err)
	if _, refused := errors.AsType[*wsclient.RefusedError](err); refused {
		return catalog.TurnRetryRefused
	}
	return otherwise
}
