// Package elasticclaw retries a failed turn by sending a prompt through
// ElasticClaw's message route. claw-bridge drops the reply to a turn that it did not
// start, so a retry by the guest would do its work unseen.
//
// This package is not Go API.
package elasticclaw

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

	"github.com/clawguest/clawguest/cmd/clawguest-hub/internal/outbound"
	"github.com/clawguest/clawguest/report/receiver"
)

// prompt is fixed. It goes out with a user's authority, so no guest has a say in it.
const prompt = "Your last turn was cut short by a failure. Check what is already done, then continue from there without repeating it."

const mayHaveArrived = "; the prompt may have arrived, so look at the claw's chat"

// post sends the prompt. Its verdict is failed only if the prompt is known not to
// have been taken, because a second one could make the agent do its work twice.
func (r *Retrier) post(ctx context.Context, claw string) (receiver.CommandState, string) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	body, _ := json.Marshal(map[string]string{"content": prompt})
	route := r.hub.JoinPath("api", "messages", url.PathEscape(claw))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, route.String(), bytes.NewReader(body))
	if err != nil {
		return receiver.CommandFailed, "the guest's id cannot be put in ElasticClaw's URL"
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	request.Header.Set("Ngrok-Skip-Browser-Warning", "true")
	response, err := outbound.Do(request, r.Timeout)
	switch {
	case err != nil && connected.Load():
		return receiver.CommandUnanswered, "ElasticClaw did not answer" + mayHaveArrived
	case err != nil:
		return receiver.CommandFailed, "cannot reach ElasticClaw: " + err.Error()
	}
	defer response.Body.Close()
	return judge(response)
}

func judge(response *http.Response) (receiver.CommandState, string) {
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return receiver.CommandFailed, "ElasticClaw refused the credentials; CLAWGUEST_ELASTICCLAW_TOKEN must be a user's token, not the claw token"
	case code/100 == 3:
		return receiver.CommandFailed, "ElasticClaw's URL redirects, and the token does not follow; give the final URL"
	case code/100 == 4, code == http.StatusServiceUnavailable:
		return receiver.CommandFailed, fmt.Sprintf("ElasticClaw answered %d", code)
	case code/100 != 2:
		return receiver.CommandUnanswered, fmt.Sprintf("ElasticClaw answered %d%s", code, mayHaveArrived)
	}
	// The route answers with the stored message. An unknown path gets 200 and the web UI.
	body, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	var message map[string]any
	switch {
	case err == nil && json.Unmarshal(body, &message) == nil && message != nil:
		return receiver.CommandDone, "ElasticClaw took the prompt"
	case bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")):
		return receiver.CommandFailed, "a web page answered instead of ElasticClaw's message route; check the URL"
	default:
		return receiver.CommandUnanswered, "ElasticClaw's answer could not be read" + mayHaveArrived
	}
}
