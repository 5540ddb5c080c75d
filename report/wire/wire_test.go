package wire

import "testing"

func FuzzCredentials(f *testing.F) {
	f.Add("claw/é 1%", "token")
	f.Fuzz(func(t *testing.T, id, token string) {
		headers := Headers(id, token)
		if got, _ := Credentials(func(name string) string { return headers[name] }); got != id {
			t.Errorf("the id %q arrives as %q", id, got)
		}
	})
}
