package sandbox

import "strings"

// FleetToken returns what `clawguest-hub token --fleet` prints, with those further flags.
func (h *Hub) FleetToken(prefix string, flags ...string) string {
	h.Home.T.Helper()
	return strings.TrimSpace(h.Home.Do(append([]string{"token", "--fleet", prefix}, flags...)...).Want(0).Stdout)
}
