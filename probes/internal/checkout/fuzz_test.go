package checkout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

// FuzzInProcess damages one file of a checkout at a time, which reaches the parsers of
// the index, packs, loose objects, refs and config.
func FuzzInProcess(f *testing.F) {
	dir := checkouts.Large(f, filepath.Join(f.TempDir(), "api"), "acme/api", 60)
	checkouts.Shell(f, dir, "git repack -adq; git pack-refs --all; echo 1 >new; git add new; git commit -qm new; git update-index --index-version 4")
	var files []string
	for _, pattern := range []string{"index", "HEAD", "config", "packed-refs", "refs/heads/*", "objects/pack/*.idx", "objects/pack/*.pack", "objects/??/*"} {
		found, _ := filepath.Glob(filepath.Join(dir, ".git", pattern))
		if len(found) == 0 {
			f.Fatalf("the checkout has no %s to damage", pattern)
		}
		files = append(files, found...)
	}
	for i := range files {
		f.Add(uint8(i), uint16(8), []byte{0xff, 0xff, 0xff, 0xff}, false)
		f.Add(uint8(i), uint16(40), []byte{}, true)
		// In a pack index, this is the count of objects.
		f.Add(uint8(i), uint16(idsStart-4), []byte{0x00, 0xff, 0xff, 0xff}, false)
	}
	want := Remote{Path: "acme/api", AnyHost: true}
	judge := func(t *testing.T) Verdict {
		facts, err := InProcess{}.Read(t.Context(), dir)
		testenv.Must(t, err)
		if facts.panicked != nil {
			t.Errorf("the reader panicked: %v", facts.panicked)
		}
		return facts.Judge(want)
	}
	f.Fuzz(func(t *testing.T, which uint8, at uint16, patch []byte, cut bool) {
		path := files[int(which)%len(files)]
		whole, err := os.ReadFile(path)
		testenv.Must(t, err)
		offset := int(at) % len(whole)
		damaged := slices.Concat(whole[:offset], patch)
		if !cut {
			damaged = append(damaged, whole[min(len(damaged), len(whole)):]...)
		}
		testenv.Must(t, os.Chmod(path, 0o644))
		testenv.Must(t, os.WriteFile(path, damaged, 0o644))
		judge(t)
		testenv.Must(t, os.WriteFile(path, whole, 0o644))
		if verdict := judge(t); verdict != Healthy {
			t.Fatalf("the repaired checkout is judged %d", verdict)
		}
	})
}

func TestParseRemote(t *testing.T) {
	for address, want := range map[string]Remote{
		"https://user:secret@Host:8443/a/b.git/": {Host: "host", Path: "a/b"},
		"ssh://git@[::1]:22/a/%62.git":           {Host: "[::1]", Path: "a/b"},
		"git@host:a/b.git":                       {Host: "host", Path: "a/b"},
		"file:///srv/a/b.git":                    {Path: "srv/a/b"},
		"/srv/a:b":                               {Path: "srv/a:b"},
	} {
		if got := ParseRemote(address); got != want {
			t.Errorf("%q gives %+v, want %+v", address, got, want)
		}
	}
}

func FuzzParseRemote(f *testing.F) {
	f.Add("ssh://git@[::1]:22/a/b.git/")
	f.Add("git@host:a/%62")
	f.Fuzz(func(t *testing.T, address string) {
		// The host and the path go into reports, so they must be free of credentials and in normal form.
		if remote := ParseRemote(address); strings.ContainsAny(remote.Host, "@/") || remote.Path != strings.Trim(remote.Path, "/") {
			t.Errorf("%q gives %+v", address, remote)
		}
	})
}
