package model

import (
	"cmp"
	"net/http"
)

// problem is a provider's error. code is OpenAI's code, Anthropic's type or Google's status.
type problem struct {
	status        int
	code, message string
}

// byProvider refuses as the request's provider does.
func byProvider(openAI, anthropic, google problem) Reply {
	return func(r *Response) {
		r.refuse(map[API]problem{Chat: openAI, Responses: openAI, Anthropic: anthropic, Google: google}[r.Request.API])
	}
}

// Refusal is an error with the given code and message, in the shape that the API gives its errors.
func Refusal(status int, code, message string) Reply {
	return func(r *Response) { r.refuse(problem{status, code, message}) }
}

// HTTPError refuses the request as the provider does for that status.
func HTTPError(status int) Reply {
	text := http.StatusText(status)
	openAI, known := map[int]problem{
		401: {401, "invalid_api_key", "Incorrect API key provided."},
		429: {429, "rate_limit_exceeded", "Rate limit reached for requests"},
		500: {500, "server_error", "The server had an error while processing your request."},
	}[status]
	if !known {
		openAI = problem{status, "error", text}
	}
	anthropicType := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
		404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[status]
	googleStatus := map[int]string{
		400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND",
		429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 503: "UNAVAILABLE", 504: "DEADLINE_EXCEEDED",
	}[status]
	return byProvider(openAI, problem{status, cmp.Or(anthropicType, "api_error"), text}, problem{status, cmp.Or(googleStatus, "UNKNOWN"), text})
}

const googleBadKey = "API key not valid. Please pass a valid API key."

// BadKey refuses the key. Google does that with 400.
func BadKey() Reply {
	return byProvider(
		problem{401, "invalid_api_key", "Incorrect API key provided."},
		problem{401, "authentication_error", "invalid x-api-key"},
		problem{400, "INVALID_ARGUMENT", googleBadKey})
}

// OutOfCredit refuses an account that has run out. None of the providers uses 402 for it.
func OutOfCredit() Reply {
	const quota = "You exceeded your current quota, please check your plan and billing details."
	return byProvider(
		problem{429, "insufficient_quota", quota},
		problem{400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits."},
		problem{429, "RESOURCE_EXHAUSTED", quota})
}

// Overloaded refuses for want of capacity.
func Overloaded() Reply {
	return byProvider(
		problem{503, "server_is_overloaded", "Our servers are currently overloaded. Please try again later."},
		problem{529, "overloaded_error", "Overloaded"},
		problem{503, "UNAVAILABLE", "The model is overloaded. Please try again later."})
}

// UnknownModel says that there is no such model.
func UnknownModel() Reply {
	return func(r *Response) {
		name := r.Request.Model
		byProvider(
			problem{404, "model_not_found", "The model `" + name + "` does not exist or you do not have access to it."},
			problem{404, "not_found_error", "model: " + name},
			problem{404, "NOT_FOUND", "models/" + name + " is not found for API version v1beta, or is not supported for generateContent."})(r)
	}
}

// OrphanToolResult refuses a history that has a tool's result without its call.
func OrphanToolResult() Reply {
	return byProvider(
		problem{400, "invalid_request_error", "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."}, //nolint:misspell // OpenAI's spelling.
		problem{400, "invalid_request_error", "messages.2.content.0: unexpected `tool_use_id` found in `tool_result` blocks: toolu_01. Each `tool_result` block must have a corresponding `tool_use` block in the previous message."},
		problem{400, "INVALID_ARGUMENT", "Please ensure that function response turn comes immediately after a function call turn."})
}

// ContextOverflow refuses the request as too long for the model. The Responses API
// does that inside the stream.
func ContextOverflow() Reply {
	return func(r *Response) {
		openAI := problem{400, "context_length_exceeded", "This model's maximum context length is 128000 tokens. However, your messages resulted in 200000 tokens."}
		if r.Request.API == Responses {
			r.begin()
			openAI.message = "Your input exceeds the context window of this model. Please adjust your input and try again."
		}
		byProvider(openAI,
			problem{400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"},
			problem{400, "INVALID_ARGUMENT", "The input token count (2551556) exceeds the maximum number of tokens allowed (1048576)."})(r)
	}
}
