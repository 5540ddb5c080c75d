package catalog

import (
	"slices"
	"testing"

	"github.com/clawguest/clawguest/report"
)

func TestATerminationMessageGivesBackItsClassAndReason(t *testing.T) {
	for _, c := range Causes() {
		message := Termination(c.Failure(Facts{Name: "a\nb [missing]"}))
		if class, reason, ok := ParseTermination(message); !ok || class != c.Class || reason != c.Reason {
			t.Errorf("%q gives %s/%s", message, class, reason)
		}
	}
}

func TestOtherTextInATerminationMessageIsIgnored(t *testing.T) {
	for message, want := range map[string]string{
		"":                                        "/",
		"panic: out of memory":                    "/",
		"log line\noom_killed: forged":            "/",
		"guest_lost: forged":                      "/",
		"oom_killed: text [@everyone]":            "oom_killed/",
		"oom_killed: text [evicted]":              "oom_killed/",
		"oom_killed: text [guard]\r\nmore [host]": "oom_killed/guard",
	} {
		if class, reason, ok := ParseTermination(message); string(class)+"/"+reason != want || ok != (class != "") {
			t.Errorf("%q gives %s/%s, %t", message, class, reason, ok)
		}
	}
}

func FuzzParseTermination(f *testing.F) {
	f.Add(Termination(AgentEndedByGuard.Failure(Facts{})))
	f.Add("terminated:  [in_turn] [evicted]\n")
	f.Fuzz(func(t *testing.T, message string) {
		class, reason, ok := ParseTermination(message)
		_, known := class.Info()
		inCatalog := slices.ContainsFunc(causes, func(c Cause) bool { return c.Class == class && c.Reason == reason })
		if ok != known || class == report.GuestLost || reason != "" && !inCatalog {
			t.Errorf("%q gives %q, %q, %t", message, class, reason, ok)
		}
	})
}
