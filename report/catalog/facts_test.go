package catalog

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestSizesAndTimesReadWell(t *testing.T) {
	got := []string{Bytes(0), Bytes(1<<20 - 1), Bytes(3 << 29), Bytes(512 << 20), Duration(1540 * time.Millisecond), Duration(2 * time.Minute), Duration(time.Hour)}
	if want := "0 B|1 MiB|1.5 GiB|512 MiB|1.5s|2m|1h"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func FuzzSubject(f *testing.F) {
	f.Add("repo https://user:token@host/" + strings.Repeat("deep/", 40))
	f.Add("file {name}\n")
	f.Fuzz(func(t *testing.T, name string) {
		subject := Subject(name)
		if utf8.RuneCountInString(subject) > maxNameRunes || !utf8.ValidString(subject) || Subject(name+"x") == subject {
			t.Errorf("%q gives %q", name, subject)
		}
	})
}
