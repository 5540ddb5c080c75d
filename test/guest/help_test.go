package guest_test

import (
	"strings"
	"testing"

	"github.com/clawguest/clawguest/guest/settings"
)

func TestHelpGroupsTheFlagsByPurpose(t *testing.T) {
	s := parallel(t)
	help := s.Do("run", "--help").Want(0).Stdout
	for _, topic := range settings.Topics() {
		_, section, _ := strings.Cut(help, "\n"+topic.Title+":\n")
		section, _, _ = strings.Cut(section, "\n\n")
		for _, setting := range topic.Settings {
			if listed := strings.Contains("\n"+section, "\n      --"+setting.Flag+" "); listed == setting.Secret {
				t.Errorf("--%s is listed under %q: %t", setting.Flag, topic.Title, listed)
			}
		}
	}
	if help := s.Do("status", "--help").Want(0, "\nFlags:\n      --json ", "--config FILE").Stdout; strings.Contains(help, "Stalls:") {
		t.Errorf("the help of status has the flags of run:\n%s", help)
	}
}
