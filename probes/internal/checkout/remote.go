package checkout

import (
	"net/url"
	"path"
	"strings"
)

// Remote identifies a repository, whatever the transport and the credentials.
type Remote struct {
	// Host is empty for a repository on this machine.
	Host string
	// Path has no slash at either end and no ".git".
	Path string
	// AnyHost lets Path match the end of a path on any host.
	AnyHost bool
}

// ParseRemote reads a URL, an scp-style address or a path, as git tells them apart.
func ParseRemote(address string) Remote {
	var host string
	if scheme, rest, isURL := strings.Cut(address, "://"); isURL {
		host, address, _ = strings.Cut(rest, "/")
		if scheme == "file" {
			host = ""
		}
		if unescaped, err := url.PathUnescape(address); err == nil {
			address = unescaped
		}
	} else if colon := hostEnd(address); colon >= 0 && !strings.Contains(address[:colon], "/") {
		host, address = address[:colon], address[colon+1:]
	}
	host = host[strings.LastIndex(host, "@")+1:]
	if colon := hostEnd(host); colon >= 0 {
		host = host[:colon]
	}
	address = strings.TrimSuffix(path.Clean("/"+address), ".git")
	return Remote{Host: strings.ToLower(host), Path: strings.Trim(address, "/")}
}

// hostEnd finds the first colon outside the brackets of an IPv6 address.
func hostEnd(s string) int {
	bracketed := false
	for i, c := range s {
		switch {
		case c == '[' || c == ']':
			bracketed = c == '['
		case c == ':' && !bracketed:
			return i
		}
	}
	return -1
}

// Matches reports whether address names this repository.
func (r Remote) Matches(address string) bool { return r.covers(ParseRemote(address)) }

// Same reports whether one checkout can stand for both.
func (r Remote) Same(other Remote) bool { return r.covers(other) || other.covers(r) }

func (r Remote) covers(other Remote) bool {
	if r.AnyHost {
		return strings.HasSuffix(strings.ToLower("/"+other.Path), strings.ToLower("/"+r.Path))
	}
	return r.Host == other.Host && strings.EqualFold(r.Path, other.Path)
}
