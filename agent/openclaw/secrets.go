package openclaw

import (
	"github.com/clawguest/clawguest/report/redact"
)

// Secrets returns the keys, tokens and passwords in its config, for masking the gateway's output.
func (i Installation) Secrets() []string {
	config, _ := i.config()
	return config.Secrets(redact.SecretName)
}
