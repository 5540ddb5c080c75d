// Package client is every command but run. It asks the running guest where there is one, and otherwise uses the state folder.
package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/sleep"
)

const (
	// answerTimeout allows for a retry, which waits on the agent.
	answerTimeout = 45 * time.Second
	// socketDelay is how long a guest that has the lock may be without its socket, as it starts or ends.
	socketDelay = 3 * time.Second
)

// Client is a command other than run. It is not safe for concurrent use.
type Client struct {
	settings settings.Settings
	Journal  *journal.Reader
	say      func(string)
}

// New touches neither the disk nor the network. say prints a line about something that does not fail the command.
func New(s settings.Settings, say func(string)) *Client {
	return &Client{s, journal.NewReader(s.StateDir, s.JournalOptions()), say}
}

// Settings are those of the run that the command speaks of.
func (c *Client) Settings() settings.Settings { return c.settings }

// GuestRuns reports whether a guest has the folder, even one that has just been deleted.
func (c *Client) GuestRuns() bool { return c.folder().GuestRuns() }

// ask returns the running guest's answer, and an error if it refused.
func (c *Client) ask(ctx context.Context, request control.Request) (control.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := control.Ask(ctx, c.settings.StateDir, request)
	for began := time.Now(); errors.Is(err, control.ErrNoGuest) && c.Journal.GuestRuns(); {
		if time.Since(began) > socketDelay || !sleep.For(ctx, 20*time.Millisecond) {
			return answer, errors.New("a guest is running, and its socket is out of reach; run this in its network namespace, or send it SIGTERM to stop it")
		}
		answer, err = control.Ask(ctx, c.settings.StateDir, request)
	}
	switch {
	case errors.Is(err, control.ErrNoGuest):
		return answer, fmt.Errorf("%w in %s; start one with clawguest run", err, c.settings.StateDir)
	case err != nil, answer.Done:
		return answer, err
	default:
		return answer, errors.New(answer.Message)
	}
}
