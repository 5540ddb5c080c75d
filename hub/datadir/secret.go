package datadir

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"
)

// Kind is one of the hub's secrets.
type Kind struct {
	// Variable, when set, is used instead of the file.
	Variable string
	file     string
	encode   func([]byte) string
}

// The hub's secrets.
var (
	HubSecret     = Kind{"CLAWGUEST_HUB_SECRET", "hub-secret", hex.EncodeToString}
	OperatorToken = Kind{"CLAWGUEST_OPERATOR_TOKEN", "operator-token", hex.EncodeToString}
	// WebhookSecret has the form that Standard Webhooks libraries take.
	WebhookSecret = Kind{"CLAWGUEST_WEBHOOK_SECRET", "webhook-secret", func(key []byte) string {
		return "whsec_" + base64.StdEncoding.EncodeToString(key)
	}}
	// These two are only ever in the environment.
	PreviousHubSecret = Kind{Variable: "CLAWGUEST_HUB_SECRET_PREVIOUS"}
	ViewerToken       = Kind{Variable: "CLAWGUEST_VIEWER_TOKEN"}
)

// Secret is a secret and where it came from.
type Secret struct {
	Value string
	// Source is the name of the variable or the path of the file.
	Source string
	// Generated is true for the one caller that made it.
	Generated bool
}

// FromEnvironment reads the secret from its variable. Value is empty if that is unset.
func (k Kind) FromEnvironment() (Secret, error) {
	return parseSecret(os.Getenv(k.Variable), k.Variable)
}

// parseSecret validates a secret, and trims the newline that editors and secret stores add.
func parseSecret(text, source string) (Secret, error) {
	value := strings.TrimSpace(text)
	if strings.ContainsFunc(value, unicode.IsControl) {
		return Secret{}, fmt.Errorf("%s holds a line break or a control character; put the secret alone on one line", source)
	}
	return Secret{Value: value, Source: source}, nil
}

// Secret takes a secret from the environment or from the folder, where it is
// generated on first use. Processes that race to generate it get the same one.
func (d Dir) Secret(kind Kind) (Secret, error) {
	if secret, err := kind.FromEnvironment(); err != nil || secret.Value != "" {
		return secret, err
	}
	path := d.file(kind.file)
	secret, err := readSecret(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	key := make([]byte, 32)
	rand.Read(key)
	value := kind.encode(key)
	switch err := d.createOnce(kind.file, value+"\n"); {
	case err == nil:
		return Secret{Value: value, Source: path, Generated: true}, nil
	case errors.Is(err, fs.ErrExist):
		return readSecret(path)
	default:
		return Secret{}, fmt.Errorf("cannot generate %s: %w; set %s, or name a writable folder with --data", path, err, kind.Variable)
	}
}

func readSecret(path string) (Secret, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Secret{}, fmt.Errorf("cannot read a secret: %w", err)
	}
	secret, err := parseSecret(string(text), path)
	if err == nil && secret.Value == "" {
		return Secret{}, fmt.Errorf("%s is empty; restore it, or delete it to have a new one generated", path)
	}
	return secret, err
}

// createOnce creates a file atomically, and fails if it exists. It uses a link, since a
// rename would replace a file that another process has just created.
func (d Dir) createOnce(name, content string) error {
	temp, err := os.CreateTemp(string(d), "."+name+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(content)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Link(temp.Name(), d.file(name)); err != nil {
		return err
	}
	folder, err := os.Open(string(d))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// envSecretMarker names an empty file that records that the last hub to serve the
// folder read its secret from the environment.
const envSecretMarker = "hub-secret-is-in-the-environment"

// ServingSecret returns the hub secret for `serve`, and records where it came from
// for [Dir.IssuingSecret].
func (d Dir) ServingSecret() (Secret, error) {
	secret, err := d.Secret(HubSecret)
	if err != nil {
		return Secret{}, err
	}
	if secret.Source == HubSecret.Variable {
		return secret, os.WriteFile(d.file(envSecretMarker), nil, 0o600)
	}
	return secret, os.RemoveAll(d.file(envSecretMarker))
}

// IssuingSecret returns the hub secret for `token` when its variable is unset. It fails
// if the hub reads its secret from the environment, since the hub would reject tokens
// made from the folder's.
func (d Dir) IssuingSecret() (Secret, error) {
	if d.Has(envSecretMarker) {
		return Secret{}, fmt.Errorf("the hub on %s takes its secret from %s; set that variable here too", d, HubSecret.Variable)
	}
	return d.Secret(HubSecret)
}
