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

	"github.com/clawguest/clawguest/internal/hub"
	"github.com/clawguest/clawguest/internal/hub/datadir"
	"github.com/clawguest/clawguest/internal/hub/oneport"
	"github.com/clawguest/clawguest/internal/hub/outbound"
	"github.com/clawguest/clawguest/internal/hub/webhook"
)

// These settings are environment variables only, since other users can read a command
// line. A chat tool's webhook URL is a secret too.
const (
	webhookURLVariable       = "CLAWGUEST_WEBHOOK_URL"
	elasticClawURLVariable   = "CLAWGUEST_ELASTICCLAW_URL"
	elasticClawTokenVariable = "CLAWGUEST_ELASTICCLAW_TOKEN"
)

// minSecretLength is the length below which a secret causes a warning.
const minSecretLength = 16

type serveFlags struct {
	listen, certFile, keyFile string
	offlineAfter, keepFor     time.Duration
	allowCleartext            bool
}

// config checks the flags and the environment, before anything is written.
func (f serveFlags) config(log *slog.Logger) (config hub.Config, err error) {
	config = hub.Config{Log: log, OfflineAfter: f.offlineAfter, KeepFor: f.keepFor}
	if err := f.check(); err != nil {
		return config, err
	}
	if f.certFile != "" {
		config.TLS, err = oneport.TLSConfig(f.certFile, f.keyFile, func(err error) { log.Error("keeping the old certificate", "error", err) })
		if err != nil {
			return config, err
		}
	}
	if config.Webhook, err = urlFrom(webhookURLVariable); err != nil {
		return config, err
	}
	if config.ElasticClaw, config.ElasticClawToken, err = f.elasticClaw(); err != nil {
		return config, err
	}
	return config, checkSecrets(log)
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
	case f.offlineAfter < 10*time.Second:
		return fmt.Errorf("--offline-after must be at least 10s, which is two heartbeats, not %s", f.offlineAfter)
	case f.keepFor < time.Hour:
		return fmt.Errorf("--keep-for must be at least 1h, not %s", f.keepFor)
	default:
		return nil
	}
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
	case target != nil && outbound.IsCleartext(target) && !f.allowCleartext:
		return nil, "", fmt.Errorf("%s would send a user's token to another machine unencrypted; use https://, or allow it with --elasticclaw-cleartext", elasticClawURLVariable)
	default:
		return target, token.Value, nil
	}
}

// urlFrom parses the URL in an environment variable, and returns nil if it is unset.
func urlFrom(variable string) (target *url.URL, err error) {
	if text := strings.TrimSpace(os.Getenv(variable)); text != "" {
		if target, err = outbound.ParseURL(text); err != nil {
			return nil, fmt.Errorf("%s %w", variable, err)
		}
	}
	return target, nil
}

func checkSecrets(log *slog.Logger) error {
	for _, kind := range []datadir.Kind{datadir.HubSecret, datadir.OperatorToken, datadir.WebhookSecret} {
		secret, err := kind.FromEnvironment()
		if err != nil {
			return err
		}
		if secret.Value != "" && len(secret.Value) < minSecretLength {
			log.Warn("a secret is short enough to guess; make one with: openssl rand -hex 32", "variable", kind.Variable)
		}
	}
	if _, err := webhook.Key(strings.TrimSpace(os.Getenv(datadir.WebhookSecret.Variable))); err != nil {
		return fmt.Errorf("%s %w", datadir.WebhookSecret.Variable, err)
	}
	return nil
}

// loadSecrets completes config, generating what the environment does not give. It
// returns the operator token, for the banner.
func loadSecrets(config *hub.Config) (operator datadir.Secret, err error) {
	secret, err := config.Data.ServingSecret()
	if err != nil {
		return operator, err
	}
	if operator, err = config.Data.Secret(datadir.OperatorToken); err != nil {
		return operator, err
	}
	config.HubSecret, config.OperatorToken = secret.Value, operator.Value
	if config.Webhook == nil {
		return operator, nil
	}
	signing, err := config.Data.Secret(datadir.WebhookSecret)
	if err != nil {
		return operator, err
	}
	if config.WebhookKey, err = webhook.Key(signing.Value); err != nil {
		return operator, fmt.Errorf("%s %w", signing.Source, err)
	}
	config.Log.Info("the webhook is enabled", "host", config.Webhook.Host, "secret_in", signing.Source)
	return operator, nil
}
