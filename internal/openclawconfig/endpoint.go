package openclawconfig

import (
	"cmp"
	"hash/fnv"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
)

// DefaultPort is where a gateway listens unless told otherwise.
const DefaultPort = 18789

// Endpoint is how to reach the gateway from its own machine.
type Endpoint struct {
	// Host is the address that the gateway is bound to. It is empty if that includes loopback.
	Host string
	Port int
	TLS  bool
	// At most one of Password and Token is set: the one that the gateway's auth mode asks for.
	Password, Token string
	// Spare is to be tried in its place if it is refused. Where both the config and the
	// environment give a secret, which of them counts depends on the release and on the kind of reference.
	Spare string
	// SecretUnknown says that the gateway asks for a secret that could not be found.
	SecretUnknown bool
}

// Endpoint returns the endpoint of a gateway of that release, started with the command line argv, which may be nil.
func (c *Config) Endpoint(version string, argv []string) Endpoint {
	endpoint := Endpoint{
		Port: cmp.Or(
			parsePort(flagValue(argv, "--port")),
			parsePort(c.Getenv("OPENCLAW_GATEWAY_PORT")),
			parsePort(strconv.FormatFloat(c.Get("gateway", "port").Float(), 'f', -1, 64)),
			c.defaultPort(version),
		),
		TLS: c.Get("gateway", "tls", "enabled").Is(true),
	}
	switch c.bind(argv) {
	case "custom":
		endpoint.Host = strings.TrimSpace(c.Get("gateway", "customBindHost").Text())
	case "tailnet":
		endpoint.Host = tailnetAddress()
	}
	mode := c.authMode(argv)
	if mode == "none" {
		return endpoint
	}
	// In trusted-proxy mode, a password admits callers on the same machine.
	kind, secret := "password", &endpoint.Password
	if mode == "token" {
		kind, secret = "token", &endpoint.Token
	}
	configured, _ := c.secret(c.Get("gateway", "auth", kind))
	variable := strings.TrimSpace(c.Getenv("OPENCLAW_GATEWAY_" + strings.ToUpper(kind)))
	*secret = cmp.Or(c.flagSecret(argv, kind), configured, variable)
	if *secret != variable {
		endpoint.Spare = variable
	}
	endpoint.SecretUnknown = *secret == ""
	return endpoint
}

// MakesUpToken reports whether the gateway, given no secret, would make up a token that it tells nobody.
// One that is told to listen beyond loopback refuses to start instead.
func (c *Config) MakesUpToken(argv []string) bool {
	return c.authMode(argv) == "token" && !c.hasSecret(argv, "token") && !c.importsShell() &&
		slices.Contains([]string{"", "loopback", "auto"}, c.bind(argv))
}

func (c *Config) bind(argv []string) string {
	return cmp.Or(flagValue(argv, "--bind"), c.Get("gateway", "bind").Text())
}

func (c *Config) authMode(argv []string) string {
	mode := cmp.Or(flagValue(argv, "--auth"), c.Get("gateway", "auth", "mode").Text())
	if mode == "" && c.hasSecret(argv, "password") {
		return "password"
	}
	return cmp.Or(mode, "token")
}

// hasSecret reports whether the gateway is given a "token" or a "password", even one that cannot be resolved.
func (c *Config) hasSecret(argv []string, kind string) bool {
	configured := c.Get("gateway", "auth", kind)
	return configured.Kind() == json5.Object || cmp.Or(configured.Text(), c.flagSecret(argv, kind), c.Getenv("OPENCLAW_GATEWAY_"+strings.ToUpper(kind))) != ""
}

func (c *Config) flagSecret(argv []string, kind string) string {
	return strings.TrimSpace(cmp.Or(flagValue(argv, "--"+kind), fileContent(c.Resolve(flagValue(argv, "--"+kind+"-file")))))
}

// defaultPort is [DefaultPort], or on later releases one that OpenClaw derives from the profile's name.
func (c *Config) defaultPort(version string) int {
	profile := strings.TrimPrefix(profileSuffix(c.Getenv("OPENCLAW_PROFILE")), "-")
	if profile == "" || !isolatesProfiles(version) {
		return DefaultPort
	}
	hash := fnv.New32a()
	hash.Write([]byte(profile))
	return 20000 + int(hash.Sum32()%40000)
}

// parsePort accepts "18789" and "host:18789", and returns 0 for anything else.
func parsePort(s string) int {
	port, err := strconv.ParseUint(strings.TrimSpace(s[strings.LastIndexByte(s, ':')+1:]), 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

// tailnetAddress returns this machine's address in Tailscale's range, or "".
func tailnetAddress() string {
	tailnet := net.IPNet{IP: net.IPv4(100, 64, 0, 0), Mask: net.CIDRMask(10, 32)}
	addresses, _ := net.InterfaceAddrs() // Without one, the gateway falls back on loopback.
	for _, address := range addresses {
		if own, ok := address.(*net.IPNet); ok && tailnet.Contains(own.IP) {
			return own.IP.String()
		}
	}
	return ""
}
