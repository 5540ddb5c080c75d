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
	checkouts.Shell(f, dir, "git pack-refs --all; echo 1 >new; git add new; git commit -qm new; git update-index --index-version 4")
	var files []string
	for _, pattern := range []string{"index", "HEAD", "config", "packed-refs", "refs/heads/*", "objects/pack/*.idx", "objects/pack/*.pack", "objects/??/*"} {
		found, _ := filepath.Glob(filepath.Join(dir, ".git", pattern))
		files = append(files, found...)
	}
	for i := range files {
		f.Add(uint8(i), uint16(8), []byte{0xff, 0xff, 0xff, 0xff}, false)
		f.Add(uint8(i), uint16(40), []byte{}, true)
	}
	want := Remote{Path: "acme/api", AnyHost: true}
	judge := func(t *testing.T) Verdict {
		facts, err := InProcess{}.Read(t.Context(), dir)
		testenv.Must(t, err)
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
			t.Fatalf("the mended checkout is judged %d", verdict)
		}
	})
}

func FuzzParseRemote(f *testing.F) {
	f.Add("ssh://git@[::1]:22/a/b.git/")
	f.Add("git@host:a/%62")
	f.Fuzz(func(t *testing.T, address string) {
		if remote := ParseRemote(address); !remote.Matches(address) || strings.Contains(remote.Host, "@") {
			t.Errorf("%q gives %+v", address, remote)
		}
	})
}
