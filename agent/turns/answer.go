package turns

import (
	"cmp"
	"net/http"

	"github.com/clawguest/clawguest/report/catalog"
)

// Answer is what came back for a model call that failed. Any field may be zero.
type Answer struct {
	// Status is the HTTP status. It is 200 for an error inside a stream.
	Status int
	// HTML says that the content type was that of a web page, which no provider's API sends.
	HTML bool
	// Code is the error's code or type. One that is not in the closed list is ignored.
	Code string
}

// Cause returns the cause that an answer shows, or the zero value if it shows none.
func (a Answer) Cause() catalog.Cause {
	// A page with a 5xx status is as likely to be from the provider's own load balancer.
	if a.HTML && a.Status != 0 && a.Status < http.StatusInternalServerError && a.Status != http.StatusTooManyRequests {
		return catalog.TurnIntercepted
	}
	fromCode := causeOfCode[a.Code]
	if fromCode == catalog.TurnProviderFailed {
		return cmp.Or(causeOfStatus(a.Status), fromCode)
	}
	return cmp.Or(fromCode, causeOfStatus(a.Status))
}

// causeOfCode is the closed list of error codes and types of Anthropic, OpenAI, Azure, Google and LiteLLM.
// The last four are ours, for errors that providers tell apart only in words.
var causeOfCode = map[string]catalog.Cause{
	"authentication_error": catalog.TurnUnauthorized, "permission_error": catalog.TurnUnauthorized, "invalid_api_key": catalog.TurnUnauthorized,
	"API_KEY_INVALID": catalog.TurnUnauthorized, "UNAUTHENTICATED": catalog.TurnUnauthorized, "PERMISSION_DENIED": catalog.TurnUnauthorized,

	"billing_error": catalog.TurnUnpaid, "insufficient_quota": catalog.TurnUnpaid, "billing_hard_limit_reached": catalog.TurnUnpaid,
	"BILLING_DISABLED": catalog.TurnUnpaid,

	"rate_limit_error": catalog.TurnRateLimited, "rate_limit_exceeded": catalog.TurnRateLimited, "RESOURCE_EXHAUSTED": catalog.TurnRateLimited,

	"context_length_exceeded": catalog.TurnOverflowed, "request_too_large": catalog.TurnOverflowed,

	"model_not_found": catalog.TurnModelUnknown, "DeploymentNotFound": catalog.TurnModelUnknown,

	"budget_exceeded": catalog.TurnSpendLimit, "usage_limit_reached": catalog.TurnUsageLimit,

	"account_deactivated": catalog.TurnAccountDisabled,

	"content_filter": catalog.TurnSafetyRefusal, "content_policy_violation": catalog.TurnSafetyRefusal, "cyber_policy": catalog.TurnSafetyRefusal,

	"api_error": catalog.TurnProviderFailed, "overloaded_error": catalog.TurnProviderFailed, "server_error": catalog.TurnProviderFailed,
	"server_is_overloaded": catalog.TurnProviderFailed, "INTERNAL": catalog.TurnProviderFailed, "UNAVAILABLE": catalog.TurnProviderFailed,

	"unmatched_tool_result": catalog.TurnHistoryRejected, "stream_error": catalog.TurnProviderFailed,
	"spend_limit_reached": catalog.TurnSpendLimit, "provider_timeout": catalog.TurnCallTimedOut,
}

func causeOfStatus(status int) catalog.Cause {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return catalog.TurnUnauthorized
	case http.StatusPaymentRequired:
		return catalog.TurnUnpaid
	case http.StatusProxyAuthRequired:
		return catalog.TurnIntercepted
	case http.StatusTooManyRequests:
		return catalog.TurnRateLimited
	case http.StatusRequestTimeout:
		return catalog.TurnCallTimedOut
	}
	if status < http.StatusMultipleChoices {
		return catalog.Cause{}
	}
	return catalog.TurnProviderStatus
}

// blamesRequest reports whether a status says that the same request will be turned down again.
func blamesRequest(status int) bool {
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError && status != http.StatusConflict
}
