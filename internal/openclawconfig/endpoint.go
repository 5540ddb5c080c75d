package openclawconfig

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
)

// DefaultPort is where a gateway listens unless told otherwise.
const DefaultPort = 18789

// Endpoint is how to reach the gateway on loopback. At most one credential is
// set: the one that the gateway's auth mode asks for.
type Endpoint struct {
	Port            int
	Password, Token string
}

// Endpoint returns the endpoint of a gateway started with the command line argv, which may be nil.
func (c *Config) Endpoint(argv []string) Endpoint {
	endpoint := Endpoint{Port: cmp.Or(
		parsePort(flagValue(argv, "--port")),
		parsePort(c.Getenv("OPENCLAW_GATEWAY_PORT")),
		parsePort(strconv.FormatFloat(c.Get("gateway", "port").Float(), 'f', -1, 64)),
		DefaultPort,
	)}
	auth := c.Get("gateway", "auth")
	password := cmp.Or(flagValue(argv, "--password"), fileContent(c.Resolve(flagValue(argv, "--password-file"))),
		c.secret(auth.Get("password")), c.Getenv("OPENCLAW_GATEWAY_PASSWORD"))
	token := cmp.Or(flagValue(argv, "--token"), c.secret(auth.Get("token")), c.Getenv("OPENCLAW_GATEWAY_TOKEN"))
	switch mode := cmp.Or(flagValue(argv, "--auth"), auth.Get("mode").Text()); {
	case mode == "none":
	case mode == "token", mode == "" && password == "":
		endpoint.Token = strings.TrimSpace(token)
	default:
		endpoint.Password = strings.TrimSpace(password)
	}
	return endpoint
}

// parsePort accepts "18789" and "host:18789", and returns 0 for anything else.
func parsePort(s string) int {
	port, err := strconv.ParseUint(strings.TrimSpace(s[strings.LastIndexByte(s, ':')+1:]), 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

// secret resolves a string, or a reference to a variable or a file. A reference
// to a program gives "", since running it is OpenClaw's business.
func (c *Config) secret(v *json5.Value) string {
	id := v.Get("id").Text()
	switch v.Get("source").Text() {
	case "env":
		return c.Getenv(id)
	case "file":
		provider := c.Get("secrets", "providers", v.Get("provider").Text())
		content := fileContent(c.Resolve(provider.Get("path").Text()))
		if provider.Get("mode").Text() == "singleValue" {
			return content
		}
		document, _ := json5.Parse([]byte(content))
		for _, step := range strings.Split(id, "/")[1:] {
			document = document.Get(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
		}
		return document.Text()
	default:
		return v.Text()
	}
}

func fileContent(path string) string {
	data, _ := readFile(path)
	return string(data)
}
