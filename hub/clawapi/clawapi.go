// Package clawapi sends the retry prompt through ElasticClaw's message route.
package clawapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/hub/outbound"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
)

// Client talks to one ElasticClaw hub, with a user's token.
type Client struct {
	Hub   *url.URL
	Token string
}

const requestTimeout = 8 * time.Second

// Prompt posts the retry prompt to a claw. Its results are those of a [retry.Send].
func (c *Client) Prompt(ctx context.Context, claw string) (receiver.CommandState, string) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	body, _ := json.Marshal(map[string]string{"content": retry.Prompt})
	route := c.Hub.JoinPath("api", "messages", url.PathEscape(claw))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, route.String(), bytes.NewReader(body))
	if err != nil {
		return receiver.CommandFailed, "the guest's id cannot be put in ElasticClaw's URL"
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Ngrok-Skip-Browser-Warning", "true")
	response, err := outbound.Do(request, requestTimeout)
	switch {
	case err != nil && connected.Load():
		return receiver.CommandUnanswered, "ElasticClaw did not answer" + retry.MayHaveArrived
	case err != nil:
		return receiver.CommandFailed, "cannot reach ElasticClaw: " + err.Error()
	}
	defer response.Body.Close()
	return classify(response)
}

// classify maps ElasticClaw's response to a command state and a message.
func classify(response *http.Response) (receiver.CommandState, string) {
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return receiver.CommandFailed, "ElasticClaw refused the credentials; CLAWGUEST_ELASTICCLAW_TOKEN must be a user's token, not the claw token"
	case code/100 == 3:
		return receiver.CommandFailed, "ElasticClaw's URL redirects, and redirects are not followed; give the final URL"
	case code/100 == 4, code == http.StatusServiceUnavailable:
		return receiver.CommandFailed, fmt.Sprintf("ElasticClaw answered %d", code)
	case code/100 != 2:
		return receiver.CommandUnanswered, fmt.Sprintf("ElasticClaw answered %d%s", code, retry.MayHaveArrived)
	}
	// The route answers with the stored message. An unknown path gets 200 and the web UI.
	body, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	var message map[string]any
	switch {
	case err == nil && json.Unmarshal(body, &message) == nil && message != nil:
		return receiver.CommandDone, "ElasticClaw accepted the prompt"
	case bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")):
		return receiver.CommandFailed, "a web page answered instead of ElasticClaw's message route; check the URL"
	default:
		return receiver.CommandUnanswered, "ElasticClaw's answer could not be read" + retry.MayHaveArrived
	}
}
