package homedir

import (
	"os/user"
	"testing"
)

func TestExpand(t *testing.T) {
	for _, c := range []struct{ path, home, want string }{
		{"~", "/h", "/h"}, {"~/", "/h", "/h"}, {"~/a/b", "/h", "/h/a/b"},
		{"~root/a", "/h", "~root/a"}, {"a/~/b", "/h", "a/~/b"}, {"", "/h", ""}, {"~/a", "", "~/a"},
	} {
		if got := Expand(c.path, c.home); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestFindPrefersHOMEToTheAccount(t *testing.T) {
	if got := Find(func(string) string { return "/h" }); got != "/h" {
		t.Errorf("with HOME=/h the home folder is %q", got)
	}
	want := ""
	if account, err := user.Current(); err == nil {
		want = account.HomeDir
	}
	if got := Find(func(string) string { return "" }); got != want {
		t.Errorf("without HOME the home folder is %q, want %q", got, want)
	}
}
