package uplink

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/clawguest/clawguest/internal/userfile"
	"github.com/clawguest/clawguest/report/wire"
)

// maxTokenBytes is more than proxies allow in a header.
const maxTokenBytes = 16 << 10

// ReadToken returns the token, as its file has it now if there is one. Its errors never quote the token.
func (t Target) ReadToken() (string, error) {
	if t.TokenFile == "" {
		token, err := cleanToken(t.Token)
		if err != nil {
			return "", fmt.Errorf("CLAWGUEST_HUB_TOKEN %w; set it to the token alone", err)
		}
		return token, nil
	}
	content, err := userfile.Read(t.TokenFile)
	if err != nil {
		return "", fmt.Errorf("cannot read the hub's token from %s: %w; point CLAWGUEST_HUB_TOKEN_FILE at a file that this user can read", t.TokenFile, err)
	}
	token, err := cleanToken(string(content))
	if err == nil && token == "" {
		err = errors.New("is empty")
	}
	if err != nil {
		return "", fmt.Errorf("%s, which CLAWGUEST_HUB_TOKEN_FILE names, %w; put the token alone in it", t.TokenFile, err)
	}
	return token, nil
}

// cleanToken removes what an editor or a shell adds around a token.
func cleanToken(text string) (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case strings.HasPrefix(token, "\xff\xfe"), strings.HasPrefix(token, "\xfe\xff"):
		return "", errors.New("is UTF-16, and must be saved as UTF-8")
	case len(token) > maxTokenBytes:
		return "", fmt.Errorf("is longer than %d KiB", maxTokenBytes>>10)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("holds a space, a line break or a character that is not ASCII")
	default:
		return token, nil
	}
}

// IDInToken returns the id of the pod that a Kubernetes service-account token is bound to, or "" for any
// other token. It does not check the signature, which is the hub's part.
func IDInToken(token string) string {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return ""
	}
	var claims struct {
		Kubernetes struct {
			Namespace string
			Pod       struct{ Name string }
		} `json:"kubernetes.io"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Kubernetes.Namespace == "" || claims.Kubernetes.Pod.Name == "" {
		return ""
	}
	return wire.PodID(claims.Kubernetes.Namespace, claims.Kubernetes.Pod.Name)
}

// dropStaleLink closes a link whose token is no longer the one in the file, before the hub finds it expired.
// A file that cannot be read may be in the middle of a rewrite, so the link then stays.
func (s *sender) dropStaleLink() {
	if s.link == nil || s.hub.TokenFile == "" {
		return
	}
	if token, err := s.hub.ReadToken(); err == nil && token != s.token {
		s.disconnect()
	}
}
