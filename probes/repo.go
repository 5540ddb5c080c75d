package probes

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clawguest/clawguest/internal/homedir"
	"github.com/clawguest/clawguest/probes/internal/checkout"
	"github.com/clawguest/clawguest/report/redact"
)

// Repo is a required repository. As text and in JSON it is its spec without
// credentials, which is all that checking and watching need.
type Repo struct {
	// source is owner/name or an address, and path is what follows "=", if anything.
	source, path string
	// credentials is the userinfo that was taken out of source, for cloning alone.
	credentials string
	remote      checkout.Remote
}

// ParseRepo reads owner/name or a clone URL, with an optional =PATH.
func ParseRepo(spec string) (Repo, error) {
	repo, err := parseRepo(strings.TrimSpace(spec))
	if err == nil {
		return repo, nil
	}
	// What did not parse may hold a credential anywhere, so only a plain name is quoted.
	if strings.ContainsAny(spec, ":@?#") {
		return Repo{}, fmt.Errorf("cannot use a repository URL: %w", err)
	}
	return Repo{}, fmt.Errorf("cannot use repository %q: %w", redact.Text(spec), err)
}

var errRepoShape = errors.New("write owner/name or a clone URL, such as acme/api or https://git.example.com/acme/api.git, with an optional =PATH")

func parseRepo(spec string) (r Repo, err error) {
	if !utf8.ValidString(spec) || strings.ContainsFunc(spec, unicode.IsControl) {
		return r, errors.New("it holds a control character or is not UTF-8; type it again")
	}
	// A token before the host may hold "=" too.
	scheme, rest, isURL := strings.Cut(spec, "://")
	isURL = isURL && !strings.ContainsAny(scheme, "/=")
	pathFrom := 0
	if isURL {
		authority, _, _ := strings.Cut(rest, "/")
		pathFrom = len(scheme+"://") + len(authority)
	}
	tail, folder, hasPath := strings.Cut(spec[pathFrom:], "=")
	r.source, r.path = spec[:pathFrom]+tail, folder
	host, _, scpStyle := strings.Cut(r.source, ":")
	switch {
	case strings.HasPrefix(r.source, "-") || strings.Contains(r.source, "::") && !strings.Contains(r.source, "["):
		err = errRepoShape
	case isURL:
		err = r.takeCredentials()
	case strings.HasPrefix(r.source, "/"):
	case scpStyle && host != "" && !strings.Contains(host, "/"):
		if strings.ContainsAny(r.source[len(host):], "@?#") || strings.HasPrefix(host, "http") && !strings.Contains(host, ".") {
			err = errRepoShape
		}
	case !isOwnerName(r.source):
		err = errRepoShape
	}
	r.remote = checkout.ParseRemote(r.source)
	r.remote.AnyHost = isOwnerName(r.source)
	switch {
	case err != nil:
		return r, err
	case hasPath && r.path == "":
		return r, errors.New(`nothing follows "="; name a folder, or leave the "=" out`)
	case r.remote.Path == "" || slices.Contains([]string{".", "..", ".git"}, r.defaultFolder()):
		return r, fmt.Errorf("it names no repository; %w", errRepoShape)
	}
	return r, nil
}

func isOwnerName(source string) bool {
	owner, name, _ := strings.Cut(source, "/")
	odd := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("-_.+", c)
	}
	return strings.Trim(owner, ".") != "" && strings.Trim(name, ".") != "" && !strings.ContainsFunc(owner+name, odd)
}

func (r *Repo) takeCredentials() error {
	address, err := url.Parse(r.source)
	switch {
	case strings.ContainsAny(r.source, "?#"):
		return errors.New("it has a query or a fragment; leave that out, and give credentials through a git credential helper")
	case err != nil || strings.Contains(address.Path, "@") && address.Scheme != "file":
		return errors.New("it is malformed; check the host and port, and percent-encode any credentials")
	case !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, address.Scheme):
		return errors.New("its scheme is unknown; use https, http, ssh, git or file")
	case address.Hostname() == "" && address.Scheme != "file":
		return fmt.Errorf("it has no host; %w", errRepoShape)
	}
	_, rest, _ := strings.Cut(r.source, "://")
	authority, _, _ := strings.Cut(rest, "/")
	// A bare user name is part of an SSH address. Over HTTP it is often the token.
	_, hasPassword := address.User.Password()
	if at := strings.LastIndex(authority, "@"); at >= 0 && (hasPassword || address.Scheme != "ssh") {
		r.credentials, rest = rest[:at+1], rest[at+1:]
	}
	r.source = address.Scheme + "://" + rest
	return nil
}

// String is the spec without its credentials. [ParseRepo] accepts it.
func (r Repo) String() string {
	if r.path == "" {
		return r.source
	}
	return r.source + "=" + r.path
}

// GoString is [Repo.String], which keeps the credentials out of %#v too.
func (r Repo) GoString() string { return r.String() }

// MarshalText gives [Repo.String].
func (r Repo) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is [ParseRepo].
func (r *Repo) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRepo(string(text))
	return err
}

// Name is what the repository is called in a report, such as "acme/api".
func (r Repo) Name() string {
	if r.remote.Host != "" || r.remote.AnyHost {
		return r.remote.Path
	}
	parts := strings.Split(r.remote.Path, "/")
	return strings.Join(parts[max(len(parts)-2, 0):], "/")
}

// Dir is the absolute path of the repository's checkout.
func (r Repo) Dir(workspace string) string { return resolve(workspace, r.folder()) }

func (r Repo) folder() string { return cmp.Or(r.path, r.defaultFolder()) }

// defaultFolder returns the folder used without =PATH. It keeps a ".git" at the end of
// owner/name, as ElasticClaw does, and drops it from a URL, as git does.
func (r Repo) defaultFolder() string {
	if r.remote.AnyHost {
		return path.Base(r.source)
	}
	return path.Base(r.remote.Path)
}

func (r Repo) cloneURL(base string) string {
	if !r.remote.AnyHost {
		return strings.Replace(r.source, "://", "://"+r.credentials, 1)
	}
	if !strings.HasSuffix(base, ":") {
		base = strings.TrimRight(base, "/") + "/"
	}
	return base + r.remote.Path + ".git"
}

// resolve returns the absolute form of a path that is relative to the workspace or begins with "~".
func resolve(workspace, name string) string {
	name = homedir.Expand(name, homedir.Find(os.Getenv))
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return absolute(filepath.Join(workspace, name))
}

func absolute(name string) string {
	if abs, err := filepath.Abs(name); err == nil {
		return abs
	}
	return name
}
