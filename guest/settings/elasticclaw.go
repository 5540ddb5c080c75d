package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/clawguest/clawguest/probes"
)

// addElasticClaw applies the variables that ElasticClaw puts in a sandbox.
func (s *Settings) addElasticClaw(groups Group, getenv func(string) string) (err error) {
	if id := strings.TrimSpace(getenv("ELASTICCLAW_CLAW_ID")); s.ID == "" && id != "" {
		s.ID, err = guestID(id)
		if err != nil {
			return fmt.Errorf("ELASTICCLAW_CLAW_ID: %w", err)
		}
	}
	// The claw token can mint GitHub tokens, so it is sent only to the hub that issued it.
	if !s.HasHubToken() && sameOrigin(s.Hub, getenv("ELASTICCLAW_HUB_URL")) {
		s.HubToken = strings.TrimSpace(getenv("ELASTICCLAW_CLAW_TOKEN"))
	}
	if groups&Gate == 0 {
		return nil
	}
	repos, err := githubRepos(getenv("ELASTICCLAW_GITHUB_REPOS"))
	if err != nil {
		return fmt.Errorf("ELASTICCLAW_GITHUB_REPOS: %w", err)
	}
	s.Repos = append(s.Repos, repos...)
	return nil
}

func githubRepos(list string) ([]probes.Repo, error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	var entries []struct{ Repo string }
	if json.Unmarshal([]byte(list), &entries) != nil {
		return nil, errors.New(`not a list of repositories; write JSON such as [{"repo":"acme/api"}]`)
	}
	repos := make([]probes.Repo, len(entries))
	for i, entry := range entries {
		var err error
		repos[i], err = probes.ParseRepo(entry.Repo)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return repos, nil
}

func sameOrigin(a, b string) bool { return origin(a) != "" && origin(a) == origin(b) }

func origin(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" {
		return ""
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + port
}
