package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/clawguest/clawguest/hub"
	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/hub/oneport"
	"github.com/clawguest/clawguest/hub/outbound"
	"github.com/clawguest/clawguest/report/receiver"
)

// These settings are environment variables only, since other users can read a command
// line. A chat tool's webhook URL is a secret too.
const (
	webhookURLVariable       = "CLAWGUEST_WEBHOOK_URL"
	elasticClawURLVariable   = "CLAWGUEST_ELASTICCLAW_URL"
	elasticClawTokenVariable = "CLAWGUEST_ELASTICCLAW_TOKEN"
)

type serveFlags struct {
	listen, certFile, keyFile string
	publicURL                 string
	limits                    receiver.Options
	drain                     time.Duration
	kubernetes                kubernetesFlags
	// Each of these lets a secret travel without TLS.
	behindTLSProxy, webhookCleartext, elasticClawCleartext bool
}

// config checks the flags and the environment, before anything is written.
func (f serveFlags) config(log *slog.Logger) (config hub.Config, err error) {
	config = hub.Config{Log: log, Limits: f.limits, Drain: f.drain}
	if err := f.check(); err != nil {
		return config, err
	}
	if f.certFile != "" {
		config.TLS, err = oneport.TLSConfig(f.certFile, f.keyFile, func(err error) { log.Error("keeping the old certificate", "error", err) })
		if err != nil {
			return config, err
		}
	}
	config.PublicURL, err = parsePublicURL(f.publicURL)
	if err != nil {
		return config, err
	}
	config.Webhook, err = f.webhook(log)
	if err != nil {
		return config, err
	}
	config.ElasticClaw, config.ElasticClawToken, err = f.elasticClaw()
	if err != nil {
		return config, err
	}
	return config, readSecrets(&config)
}

func (f serveFlags) check() error {
	_, port, err := net.SplitHostPort(f.listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	switch {
	case err != nil:
		return fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:7070, not %q", f.listen)
	case (f.certFile == "") != (f.keyFile == ""):
		return errors.New("--tls-cert and --tls-key must be given together")
	case f.certFile == "" && !f.behindTLSProxy && reachesOtherMachines(f.listen):
		return fmt.Errorf("--listen %s would let tokens cross the network in clear; give --tls-cert and --tls-key, or --behind-tls-proxy if a proxy or a service mesh adds TLS", f.listen)
	case f.limits.OfflineAfter < 10*time.Second:
		return fmt.Errorf("--offline-after must be at least 10s, which is two heartbeats, not %s", f.limits.OfflineAfter)
	case f.limits.KeepFor < time.Hour:
		return fmt.Errorf("--keep-for must be at least 1h, not %s", f.limits.KeepFor)
	case f.limits.AttentionFor <= 0 || f.limits.SettleAfter <= 0 || f.drain < 0:
		return errors.New("--attention-for and --settle-after must be more than 0, and --drain at least 0")
	case min(f.limits.MaxGuests, f.limits.MaxFacts, f.limits.KeepReports, f.limits.Rate, f.limits.Burst) < 1:
		return errors.New("--max-guests, --max-facts, --keep-reports, --rate and --burst must each be at least 1")
	case max(f.limits.Rate, f.limits.Burst) > 1_000_000:
		return errors.New("--rate and --burst can be at most 1000000")
	default:
		return nil
	}
}

// reachesOtherMachines reports whether an address to listen on is not loopback. One that cannot be resolved counts as such.
func reachesOtherMachines(listen string) bool {
	address, err := net.ResolveTCPAddr("tcp", listen)
	return err != nil || !address.IP.IsLoopback()
}

// webhook returns nil if there is none. The signing secret is never sent, so only a secret in the URL itself needs TLS.
func (f serveFlags) webhook(log *slog.Logger) (*url.URL, error) {
	target, err := urlFrom(webhookURLVariable)
	switch {
	case target == nil || !outbound.IsCleartext(target) || f.webhookCleartext:
	case target.User != nil || target.RawQuery != "":
		return nil, fmt.Errorf("%s would send its password or query to another machine unencrypted; use https://, or allow it with --webhook-cleartext", webhookURLVariable)
	default:
		log.Warn("the webhook's events, and any token in its URL's path, cross the network unencrypted; use https://")
	}
	return target, err
}

func (f serveFlags) elasticClaw() (*url.URL, string, error) {
	target, err := urlFrom(elasticClawURLVariable)
	if err != nil {
		return nil, "", err
	}
	token, err := datadir.Kind{Variable: elasticClawTokenVariable}.FromEnvironment()
	switch {
	case err != nil:
		return nil, "", err
	case (target == nil) != (token.Value == ""):
		return nil, "", fmt.Errorf("%s and %s must be set together", elasticClawURLVariable, elasticClawTokenVariable)
	case target != nil && outbound.IsCleartext(target) && !f.elasticClawCleartext:
		return nil, "", fmt.Errorf("%s would send a user's token to another machine unencrypted; use https://, or allow it with --elasticclaw-cleartext", elasticClawURLVariable)
	default:
		return target, token.Value, nil
	}
}

// urlFrom parses the URL in an environment variable, and returns nil if it is unset.
func urlFrom(variable string) (target *url.URL, err error) {
	if text := strings.TrimSpace(os.Getenv(variable)); text != "" {
		target, err = outbound.ParseURL(text)
		if err != nil {
			return nil, fmt.Errorf("%s %w", variable, err)
		}
	}
	return target, nil
}
