package hooks

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/testenv"
)

// scratch is a folder that stands for the root, with one of the targets beneath it.
type scratch struct {
	target
	t    *testing.T
	root string
}

const claude, codex = 0, 1

func newScratch(t *testing.T, program int) scratch {
	s := scratch{targets[program], t, t.TempDir()}
	s.path = s.root + s.path
	testenv.Must(t, os.Mkdir(s.root+"/etc", 0o755))
	return s
}

func (s scratch) write(text string) {
	testenv.Must(s.t, errors.Join(os.MkdirAll(filepath.Dir(s.path), 0o755), os.WriteFile(s.path, []byte(text), 0o644)))
}

func (s scratch) text() string { return read(s.t, s.path) }

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	testenv.Must(t, err)
	return string(data)
}

func (s scratch) apply(changes []Change, err error) (changed bool) {
	s.t.Helper()
	testenv.Must(s.t, err)
	for _, change := range changes {
		testenv.Must(s.t, change.Apply())
	}
	return len(changes) > 0
}

// install also checks that each event then has one hook of ours, which runs program.
func (s scratch) install(program string) (changed bool) {
	s.t.Helper()
	changed = s.apply(planInstall([]target{s.target}, program))
	root, err := json5.Parse([]byte(s.text()))
	testenv.Must(s.t, err)
	for _, event := range s.events {
		if list := root.Get("hooks", event).String(); strings.Count(list, commandSuffix) != 1 || !strings.Contains(list, "'"+program+"'"+commandSuffix) {
			s.t.Fatalf("%s has the hooks %s", event, list)
		}
	}
	return changed
}

func (s scratch) remove() (changed bool) { return s.apply(planRemoval([]target{s.target})) }

// snapshot describes every file and folder, with the content of each file if withText is set.
func (s scratch) snapshot(withText bool) (description string) {
	testenv.Must(s.t, filepath.Walk(s.root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		link, _ := os.Readlink(path)
		description += fmt.Sprintln(path, info.Mode(), stat.Uid, stat.Gid, stat.Nlink, link)
		if withText && info.Mode().IsRegular() {
			description += read(s.t, path) + "\n"
		}
		return nil
	}))
	return description
}

const theirs = `{"hooks":[{"type":"command","command":"audit \u003e log"}]}`

func randomFile(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	strict, gap := random.IntN(2) == 0, pick("", " ", "\n  ", "\r\n\t")
	join := func(opener, closer string, parts ...string) string {
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		parts = parts[:random.IntN(len(parts)+1)]
		var tail string
		if !strict && len(parts) > 0 {
			tail = pick("", ",")
		}
		if !strict {
			tail += pick("", " /* why */", " // because\n")
		}
		return opener + gap + strings.Join(parts, ","+gap) + tail + pick("", gap) + closer
	}
	var lists []string
	for _, event := range []string{promptEvent, toolEvent, "Stop"} {
		lists = append(lists, `"`+event+`":`+join("[", "]", theirs, `{"hooks": []}`))
	}
	text := join("{", "}", `"description": "é"`, `"n": 1.10`, `"hooks" : `+join("{", "}", lists...))
	if !strict {
		text = pick("", "\ufeff", "// mine\n") + text
	}
	return pick(text, text, text, text, text, text, "{}", pick("", "\ufeff")) + pick("", "\n", "\r\n")
}

func TestNothingIsLostThroughAnyCommands(t *testing.T) {
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, original := newScratch(t, random.IntN(2)), randomFile(random)
		s.write(original)
		testenv.Must(t, os.Chmod(s.path, []fs.FileMode{0o644, 0o640, 0o664 | fs.ModeSetgid}[random.IntN(3)]))
		if os.Geteuid() == 0 {
			testenv.Must(t, os.Chown(s.path, random.IntN(2)*1234, random.IntN(2)*5678))
		}
		switch other := s.root + "/other"; random.IntN(4) {
		case 0:
			testenv.Must(t, errors.Join(os.Rename(s.path, other), os.Symlink(other, s.path)))
		case 1:
			testenv.Must(t, os.Link(s.path, other))
		}
		attributes, everything := s.snapshot(false), s.snapshot(true)
		for range 1 + random.IntN(3) {
			program := fmt.Sprintf("/opt/%d/clawguest", random.IntN(2))
			s.install(program)
			if s.install(program) || s.snapshot(false) != attributes || json.Valid([]byte(original)) && !json.Valid([]byte(s.text())) {
				t.Fatalf("seed %d: an install turns\n%s\ninto\n%s", seed, everything, s.snapshot(true))
			}
		}
		s.remove()
		if s.snapshot(true) != everything || s.remove() {
			t.Fatalf("seed %d:\n%s\ncomes back as\n%s", seed, everything, s.snapshot(true))
		}
	}
}

func FuzzNothingIsLost(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(randomFile(rand.New(rand.NewPCG(seed, 1))))
	}
	f.Fuzz(func(t *testing.T, original string) {
		installed, err := withHooks([]byte(original), targets[codex].events, "'/bin/clawguest'"+commandSuffix, levelFile)
		if err != nil || strings.Contains(original, "policy hook") || strings.Trim(original, blank) == "" {
			return
		}
		if removed, _, err := withoutHooks(installed); err != nil || string(removed) != original {
			t.Errorf("%q comes back as %q, %v", original, removed, err)
		}
	})
}

func TestRemovalDeletesOnlyWhatTheInstallMade(t *testing.T) {
	for name, prepare := range map[string]func(s scratch, folder string) error{
		"nothing":         func(scratch, string) error { return nil },
		"an empty parent": func(_ scratch, folder string) error { return os.MkdirAll(filepath.Dir(folder), 0o750) },
		"an empty folder": func(_ scratch, folder string) error { return os.MkdirAll(folder, 0o750) },
		"a link to nothing": func(s scratch, folder string) error {
			return errors.Join(os.MkdirAll(folder, 0o755), os.Symlink("../file", s.path))
		},
		"a link to a folder": func(s scratch, folder string) error {
			return errors.Join(os.MkdirAll(filepath.Dir(folder), 0o755), os.Mkdir(s.root+"/real", 0o755), os.Symlink(s.root+"/real", folder))
		},
	} {
		for program := range targets {
			s := newScratch(t, program)
			testenv.Must(t, prepare(s, filepath.Dir(s.path)))
			before := s.snapshot(true)
			s.install("/old/clawguest")
			s.install("/new/clawguest")
			s.remove()
			if after := s.snapshot(true); after != before {
				t.Errorf("with %s,\n%s\ncomes back as\n%s", name, before, after)
			}
		}
	}
}

func TestTheUsersEditsSurvive(t *testing.T) {
	const ourLast = "\"timeout\": 10\n          }\n        ]\n      }"
	for name, c := range map[string]struct{ old, edited, want string }{
		"a comment":               {"{", "// mine\n{", "// mine\n{\n}\n"},
		"a key":                   {"{", "{\n  \"n\": 1.0,", "{\n  \"n\": 1.0\n}\n"},
		"a group after ours":      {ourLast, ourLast + ",\n      " + theirs, "{\n  \"hooks\": {\n    \"UserPromptSubmit\": [\n      " + theirs + "\n    ]\n  }\n}\n"},
		"a hook within our group": {"10\n          }", "10\n          },\n          {'command':'x'}", "{\n  \"hooks\": {\n    \"UserPromptSubmit\": [\n      {\n        \"hooks\": [\n          {'command':'x'}\n        ]\n      }\n    ]\n  }\n}\n"},
	} {
		s := newScratch(t, codex)
		s.install("/old/clawguest")
		s.write(strings.Replace(s.text(), c.old, c.edited, 1))
		s.install("/new/clawguest")
		s.remove()
		if got := s.text(); got != c.want {
			t.Errorf("after %s, the file is\n%s", name, got)
		}
	}
}

func TestALayoutSurvivesWhenOneListHasTwoOfOurHooks(t *testing.T) {
	const ours = `{"command":"'/bin/clawguest'` + commandSuffix + `"}`
	s := newScratch(t, codex)
	s.write(`{"hooks":{"Stop":[{"hooks":[{'command':'x'},` + ours + `]},{"hooks":[` + ours + `]}]}}`)
	s.remove()
	if got := s.text(); got != `{"hooks":{"Stop":[{"hooks":[{'command':'x'}]}]}}` {
		t.Errorf("the file is %s", got)
	}
}

func TestAHookThatIsAddedLaterSharesTheFirstRecord(t *testing.T) {
	s := newScratch(t, codex)
	before, fewer := s.snapshot(true), s
	fewer.events = s.events[:1]
	fewer.install("/bin/clawguest")
	s.install("/bin/clawguest")
	s.remove()
	if after := s.snapshot(true); after != before {
		t.Errorf("there remains\n%s", after)
	}
}

func TestAnyUserCanReadNewHooks(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	s := newScratch(t, claude)
	s.install("/bin/clawguest")
	if got := s.snapshot(false); !strings.Contains(got, "claude-code drwxr-xr-x") || !strings.Contains(got, ".d drwxr-xr-x") || !strings.Contains(got, ".json -rw-r--r--") {
		t.Errorf("the modes are\n%s", got)
	}
}

func TestALinkMadeAfterTheInstallKeepsItsFile(t *testing.T) {
	s := newScratch(t, codex)
	s.install("/bin/clawguest")
	testenv.Must(t, errors.Join(os.Rename(s.path, s.root+"/moved"), os.Symlink(s.root+"/moved", s.path)))
	s.remove()
	if got := s.text(); got != "{\n}\n" {
		t.Errorf("the file is %q", got)
	}
}

func TestAnEditDuringAnInstallIsNotOverwritten(t *testing.T) {
	s := newScratch(t, codex)
	s.write("{}")
	changes, err := planInstall([]target{s.target}, "/bin/clawguest")
	testenv.Must(t, err)
	s.write(`{"n": 1}`)
	if err := changes[0].Apply(); err == nil || s.text() != `{"n": 1}` {
		t.Errorf("the error is %v, and the file is %s", err, s.text())
	}
}

// The files in testdata are what 1b7c69b wrote: one anew, and one over administrator.json.
func TestHooksOf1b7c69bAreUpdatedAndRemoved(t *testing.T) {
	for _, programs := range [][]string{nil, {"/usr/local/sbin/clawguest"}, {"/opt/clawguest"}} {
		fresh, shared := newScratch(t, claude), newScratch(t, codex)
		empty := fresh.snapshot(true)
		fresh.write(read(t, "testdata/1b7c69b-claude.json"))
		shared.write(read(t, "testdata/1b7c69b-codex.json"))
		for _, s := range []scratch{fresh, shared} {
			for _, program := range programs {
				if !s.install(program) || !strings.Contains(s.text(), toolStartEvent) {
					t.Errorf("installing %s does not add the hook for a command's start", program)
				}
			}
			s.remove()
		}
		if fresh.snapshot(true) != empty || shared.text() != read(t, "testdata/administrator.json") {
			t.Errorf("after %v there remain\n%s\n%s", programs, fresh.snapshot(true), shared.text())
		}
	}
}

func TestAFileOfAnotherShapeIsRefused(t *testing.T) {
	for text, complaint := range map[string]string{
		"{": "line 1", "[]": "not an object", `{"hooks":[]}`: "not an object", `{"hooks":{"PostToolUse":{}}}`: "PostToolUse are not a list",
		"\xff\xfe{\x00}\x00": "UTF-16", string(slices.Repeat([]byte(" "), 5<<20)): "larger than",
	} {
		s := newScratch(t, codex)
		s.write(text)
		if _, err := planInstall([]target{s.target}, "/bin/clawguest"); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%.40q gives %v", text, err)
		}
	}
}
