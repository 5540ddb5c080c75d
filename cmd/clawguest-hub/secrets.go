package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/clawguest/clawguest/hub"
	"github.com/clawguest/clawguest/hub/api"
	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/hub/webhook"
)

// minSecretLength is the length below which a secret causes a warning.
const minSecretLength = 16

// readSecrets checks those that the environment gives, and puts them in config.
func readSecrets(config *hub.Config) error {
	var signing string
	for _, s := range []struct {
		kind  datadir.Kind
		value *string
	}{
		{datadir.HubSecret, &config.HubSecret}, {datadir.PreviousHubSecret, &config.PreviousHubSecret},
		{datadir.OperatorToken, &config.OperatorToken}, {datadir.ViewerToken, &config.ViewerToken}, {datadir.WebhookSecret, &signing},
	} {
		secret, err := s.kind.FromEnvironment()
		if err != nil {
			return err
		}
		*s.value = secret.Value
		if secret.Value != "" && len(secret.Value) < minSecretLength {
			config.Log.Warn("a secret is short enough to guess; make one with: echo whsec_$(openssl rand -base64 32) for the webhook, and openssl rand -hex 32 for the others", "variable", s.kind.Variable)
		}
	}
	if _, err := webhook.Keys(signing); err != nil {
		return fmt.Errorf("%s %w", datadir.WebhookSecret.Variable, err)
	}
	if _, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(signing, "whsec_")); err != nil {
		config.Log.Warn("Standard Webhooks libraries cannot read this secret; give them whsec_ followed by the secret in base64", "variable", datadir.WebhookSecret.Variable)
	}
	return checkViewer(*config)
}

func checkViewer(config hub.Config) error {
	if config.ViewerToken != "" && (config.ViewerToken == config.OperatorToken || config.ViewerToken == config.HubSecret) {
		return fmt.Errorf("%s is the same as another secret, so it would do more than read; make another with: openssl rand -hex 32", datadir.ViewerToken.Variable)
	}
	return nil
}

// lacksSecrets reports whether some must come from the data folder.
func lacksSecrets(config hub.Config) bool {
	return config.HubSecret == "" || config.OperatorToken == "" ||
		config.Webhook != nil && strings.TrimSpace(os.Getenv(datadir.WebhookSecret.Variable)) == ""
}

// loadSecrets completes config, generating what the environment does not give. It
// returns the operator token, for the banner.
func loadSecrets(config *hub.Config) (operator datadir.Secret, err error) {
	config.Enrolment = enrolment(*config)
	if config.Data != "" {
		secret, err := config.Data.ServingSecret()
		if err != nil {
			return operator, err
		}
		config.HubSecret = secret.Value
	}
	operator, err = config.Data.Secret(datadir.OperatorToken)
	if err != nil {
		return operator, err
	}
	config.OperatorToken = operator.Value
	if err := checkViewer(*config); err != nil || config.Webhook == nil {
		return operator, err
	}
	signing, err := config.Data.Secret(datadir.WebhookSecret)
	if err != nil {
		return operator, err
	}
	config.WebhookKeys, err = webhook.Keys(signing.Value)
	if err != nil {
		return operator, fmt.Errorf("%s %w", signing.Source, err)
	}
	config.Log.Info("the webhook is enabled", "host", config.Webhook.Host, "secret_in", signing.Source)
	return operator, nil
}

// enrolment gives the token command for a hub whose config has only the environment's secrets so far. It names
// the folder, so that it can make no token from another's secret. With the secret in the environment, that
// folder is where the command learns to ask for it.
func enrolment(config hub.Config) api.Enrolment {
	words := []string{programName(), "token"}
	if config.Data != "" {
		words = append(words, "--data", string(config.Data))
	}
	e := api.Enrolment{TokenCommand: shellquote.Join(words...)}
	if config.HubSecret != "" {
		e.SecretVariable = datadir.HubSecret.Variable
	}
	return e
}

// programName is this program's short name if that finds it, and otherwise its path.
func programName() string {
	const name = "clawguest-hub"
	own, err := os.Executable()
	if err != nil {
		return name
	}
	path, _ := exec.LookPath(name)
	found, _ := os.Stat(path)
	if running, _ := os.Stat(own); os.SameFile(found, running) {
		return name
	}
	return own
}
