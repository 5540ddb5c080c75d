package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/guest/control"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/reporting/journal"
	"github.com/clawguest/clawguest/internal/reporting/redact"
	"github.com/clawguest/clawguest/internal/settings"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

const (
	// answerTimeout allows for a retry, which waits on the agent.
	answerTimeout = 45 * time.Second
	// appendTimeout is how long a guest has to take a command's reports, before the command appends them itself.
	appendTimeout = 3 * time.Second
	// socketDelay is how long a guest that has the lock may be without its socket, as it starts or ends.
	socketDelay = 3 * time.Second
)

// Client is a command other than run. It is not safe for concurrent use.
type Client struct {
	settings settings.Settings
	Journal  *journal.Reader
	// say prints a line about something that does not fail the command.
	say func(string)
}

// NewClient touches neither the disk nor the network. Its errors are faults in the settings.
func NewClient(s settings.Settings, say func(string)) (*Client, error) {
	return newClient(s, say), hubTarget(s, cmp.Or(s.ID, DefaultID())).Validate()
}

func newClient(s settings.Settings, say func(string)) *Client {
	return &Client{s, journal.NewReader(s.StateDir, journalOptions(s)), say}
}

// Close frees the journal.
func (c *Client) Close() { c.Journal.Close() }

// Status says how the agent stands. It needs no living guest.
func (c *Client) Status() report.Document { return c.Journal.Document() }

// Await returns the status once it satisfies done, or as it stands when ctx ends.
func (c *Client) Await(ctx context.Context, done func(report.Document) bool) report.Document {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var changes <-chan struct{}
	for {
		doc := c.Status()
		if done(doc) || ctx.Err() != nil {
			return doc
		}
		if changes == nil {
			// Most calls end above. This one looks again, for what came before the watch.
			changes = c.Journal.Changes(ctx)
			continue
		}
		select {
		case <-changes:
		case <-ctx.Done():
		}
	}
}

var errOlderGuest = errors.New("the running guest is of an older release, which does not take that request")

// ask returns the running guest's answer, and an error if it refused.
func (c *Client) ask(ctx context.Context, request control.Request) (control.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := control.Ask(ctx, c.settings.StateDir, request)
	for began := time.Now(); errors.Is(err, control.ErrNoGuest) && c.Journal.GuestRuns(); {
		if time.Since(began) > socketDelay || !sleep.For(ctx, 20*time.Millisecond) {
			return answer, errors.New("a guest is running but has no socket; send it SIGTERM to stop it")
		}
		answer, err = control.Ask(ctx, c.settings.StateDir, request)
	}
	switch {
	case errors.Is(err, control.ErrNoGuest):
		return answer, fmt.Errorf("%w in %s; start one with clawguest run", err, c.settings.StateDir)
	case err != nil, answer.Done:
		return answer, err
	case answer.Message == string(catalog.GuestUnknownAction):
		return answer, errOlderGuest
	default:
		return answer, errors.New(answer.Message)
	}
}

// record hands what a command found to the running guest, or else appends it, and then
// delivers it, since the sandbox may be deleted as soon as the command returns. A
// failure is not the command's, and gets a line of its own.
func (c *Client) record(record control.Record) {
	writer := journal.NewWriter(c.settings.StateDir, journalOptions(c.settings))
	defer writer.Close()
	if len(record.Reports) > 0 && !c.handOver(record) {
		writer.Append(record.Reports...)
		for _, r := range record.Reports {
			logReport(r)
		}
		if err := writer.Err(); err != nil {
			c.say(shortLine(err))
		}
	}
	c.deliver(writer)
}

// handOver reports whether the running guest has taken a record.
func (c *Client) handOver(record control.Record) bool {
	if !c.Journal.GuestRuns() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), appendTimeout)
	defer cancel()
	_, err := c.ask(ctx, control.Request{Action: control.Append, Record: &record})
	if err != nil {
		log.Printf("cannot hand reports to the running guest, so they are appended: %v", err)
		// A guest of the first release takes up repositories from this file, as does the next guest.
		repos := loadRepos(c.settings.StateDir)
		repos.apply(record)
		repos.save(c.settings.StateDir)
	}
	return err == nil
}

func (c *Client) deliver(writer *journal.Writer) {
	recorder, err := newRecorder(c.settings, writer)
	if err == nil {
		err = recorder.deliver(deliveryTimeout)
	}
	if err != nil {
		c.say(shortLine(err))
	}
}

// shortLine keeps both ends of an error, in a line that leaves room for the cause in ElasticClaw's 1,200 bytes.
func shortLine(err error) string {
	const limit = 160
	text := redact.Text(err.Error())
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit/2]+"…"+text[len(text)-limit/2:], "")
	}
	return text + "; see clawguest doctor"
}
