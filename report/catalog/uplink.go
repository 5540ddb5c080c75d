package catalog

// The warnings about the way to the hub. At most one of them is active, besides HubSuperseded.
var (
	HubRefusedToken = warning(Warning{
		Code:     "hub_token_refused",
		Sentence: "the hub refused this guest's token",
		Remedy:   "Set CLAWGUEST_HUB_TOKEN to what the hub issued for this guest's id, or replace a token that has expired or been revoked. Reports are kept until then.",
	})
	HubBadCertificate = warning(Warning{
		Code:     "hub_certificate",
		Sentence: "the hub's TLS certificate is not trusted, has expired, or is for another name",
		Remedy:   "Give the hub's CA with --hub-ca, and check the host name in --hub and the sandbox's clock. Reports are kept until then.",
	})
	HubNoCABundle = warning(Warning{
		Code:     "hub_no_ca_bundle",
		Sentence: "this image has no CA bundle, such as /etc/ssl/certs/ca-certificates.crt",
		Remedy:   "Install ca-certificates, or name a PEM file in SSL_CERT_FILE or --hub-ca, and start the run again. Reports are kept until then.",
	})
	HubTokenFileUnusable = warning(Warning{
		Code:     "hub_token_file",
		Sentence: "the file with this guest's token is missing, unreadable or holds no token",
		Remedy:   "Restore the file that CLAWGUEST_HUB_TOKEN_FILE names. Reports are kept until then.",
	})
	HubIDInUse = warning(Warning{
		Code:     "hub_id_in_use",
		Sentence: "the hub has another sandbox's run under this guest's id, and a fleet token cannot replace it while it lives",
		Remedy:   "If that run has just died, the hub takes this one once it finds the other offline. Otherwise give each sandbox its own host name or CLAWGUEST_ID. Reports are kept until then.",
	})
	HubNotReceiver = warning(Warning{
		Code:     "hub_not_a_receiver",
		Sentence: "what answers at the hub's address is not a clawguest receiver",
		Remedy:   "Check the scheme, port and path in --hub. Redirects are not followed, and a proxy that speaks only HTTP/1.1 needs an http or https address.",
	})
	HubUnreachable = warning(Warning{
		Code:     "hub_unreachable",
		Sentence: "the hub cannot be reached, or cannot take reports",
		Remedy:   "Check that the hub is running, and that the sandbox's network rules and proxy let it through. Reports are kept until then.",
	})
	HubNoStream = warning(Warning{
		Code:     "hub_no_stream",
		Sentence: "the hub's address takes a gRPC connection, and nothing answers on it",
		Remedy:   "Behind a proxy that speaks only HTTP/1.1 to the hub, such as nginx with proxy_pass, give --hub an https:// address. With no proxy, the hub may be overloaded. Reports are kept until then.",
	})
	HubProxyUnusable = warning(Warning{
		Code:     "hub_proxy",
		Sentence: "the proxy in HTTPS_PROXY or HTTP_PROXY cannot be used for the hub",
		Remedy:   "gRPC needs an http:// proxy, so behind any other give --hub an https:// address, or put the hub in NO_PROXY. Percent-encode the proxy's password. If --hub-ca is set, it must also hold the CA of an https:// proxy. Reports are kept until then.",
	})
	HubNoID = warning(Warning{
		Code:     "hub_id_dropped",
		Sentence: "this guest's id does not reach the hub",
		Remedy:   "Give --hub an https:// address, which needs only standard headers, or have the proxy pass on the header clawguest-id. Reports are kept until then.",
	})
	HubFull = warning(Warning{
		Code:     "hub_full",
		Sentence: "the hub has as many living guests as it allows",
		Remedy:   "Raise --max-guests on the hub, or stop other guests. Reports are kept until then.",
	})
	HubSuperseded = warning(Warning{
		Code:     "hub_superseded",
		Sentence: "another sandbox or state folder holds this guest's id, and the hub shows that one",
		Remedy:   "Delete this sandbox if it was replaced. Otherwise give each sandbox its own CLAWGUEST_ID.",
	})
)

// HubClockSkew takes "ahead of" or "behind" as its name.
var HubClockSkew = warning(Warning{
	Code:     "clock_skew",
	Sentence: "the sandbox's clock is about {duration} {name} the hub's, so tokens, certificates and signed requests may be refused",
	Remedy:   "Correct the clock of the sandbox's host, or of the hub if that is the wrong one. Replace a sandbox that was resumed with an old time.",
})

// HubReportTooLarge is sent in place of a report that the hub would not take.
var HubReportTooLarge = warning(Warning{
	Code:     "report_too_large",
	Sentence: "a report of {used} was too large to send",
	Remedy:   "Require fewer repositories, files or tools, or have the proxy before the hub take requests of 1 MiB.",
})

// HubChanged is the notice that a repeated `run --detach` brought other settings for the hub.
var HubChanged = warning(Warning{Code: "hub_changed", Sentence: "the guest was given a new hub address or token"})

// HubUnknownCommand answers a command that is not retry, restart or stop.
var HubUnknownCommand = phrase("this guest does not take that command")
