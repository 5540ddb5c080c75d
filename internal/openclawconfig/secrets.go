package openclawconfig

import "github.com/clawguest/clawguest/internal/openclawconfig/json5"

// Secrets returns the values in the config and in .env whose names isSecret picks.
func (c *Config) Secrets(isSecret func(name string) bool) (secrets []string) {
	var visit func(value *json5.Value, secret bool)
	visit = func(value *json5.Value, secret bool) {
		if secret && value.Text() != "" {
			secrets = append(secrets, value.Text())
		}
		for _, item := range value.Items() {
			visit(item, secret)
		}
		for _, key := range value.Keys() {
			visit(value.Get(key), isSecret(key))
		}
	}
	visit(c.Get(), false)
	for name, value := range c.dotenv {
		if isSecret(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
