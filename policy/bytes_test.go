package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// Each list has ways to write one part of a config.
var configParts = [][]string{
	{`tools: {}`, `"tools": {"deny": ["a", "browser"], "elevated": {"enabled": true}}`, `tools: {$include: 't.json', deny: [ /* none */ ]}`,
		"tools: {\n\t\tdeny: [\n\t\t\t'a', // first\n\t\t],\n\t\televated: {enabled /* on */ : true // for now\n\t\t}\n\t}"},
	{`"agents": {"defaults": {"model": {"fallbacks": ["xai/1"]}}}`, `agents: {list: [{model: 'groq/m', tools: {elevated: {}}}, /* more */]}`,
		`agents: {defaults: {model: 'xai/\x30', elevatedDefault: 'full',}}`},
	{`models: {providers: {xai: {timeoutSeconds: 0x0F}}}`, `"models": {"providers": {"xai": {"timeoutSeconds": 1e1}}}`, "'models': {\n}"},
	{`plugins: {enabled: false}`, `"plugins": {"load": {"paths": ["/p"]}, "entries": {"p": {}}}`, `plugins: {entries: {'clawguest-guard': {enabled: false, /* off */ apiKey: 'k'}}}`},
	{`hooks: {internal: {entries: {"bootstrap-extra-files": {enabled: false, patterns: ['x']}}}}`},
	{`gateway: {auth: {password: '${PW}'}, port: +1.}`},
}

func randomConfig(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	gap, text := pick("", " ", "\n  ", "\r\n\t"), pick("", "\ufeff", "// mine\n")+"{"
	order := random.Perm(len(configParts))[:random.IntN(len(configParts)+1)]
	for i, part := range order {
		text += gap + pick(configParts[part]...)
		if i < len(order)-1 || random.IntN(3) == 0 {
			text += ","
		}
		text += pick("", "", " /* why */", " // because\n")
	}
	return text + pick("", "\n", "\r\n") + "}" + pick("", "\n", " // end")
}

// playCommands does to a config what each byte of steps says, and compares the file with the owner's own text.
// The owner edits by adding a line at the top, which can be done alike to the file and to that text.
func playCommands(t *testing.T, owners string, steps []byte) {
	s := newScratch(t, owners, "PW=expanded")
	s.write("t.json", `{"deny": ["b"]}`)
	ctx := t.Context()
	if _, err := s.Apply(ctx, usual, Sandbox{}); err != nil {
		if s.text() != owners {
			t.Fatalf("%q was refused, and is now %q", owners, s.text())
		}
		return
	}
	for i, step := range append(steps, 0) {
		choices := Choices{ModelTimeout: time.Duration(step/8%3) * 10 * time.Second}
		for n := range step / 32 % 3 {
			choices.Fallbacks = append(choices.Fallbacks, fmt.Sprint("xai/", (n+step/16)%3))
		}
		sandbox := Sandbox{LocalBrowser: step >= 128}
		switch step % 8 {
		case 0, 1:
			s.remove()
			if s.text() != owners {
				t.Fatalf("after the steps %v\n%s\ncame back as\n%s", steps[:i], owners, s.text())
			}
		case 2, 3:
			s.apply(choices, sandbox)
			if s.apply(choices, sandbox).Changed {
				t.Fatalf("%s with %+v did not settle:\n%s", owners, choices, s.text())
			}
		case 4:
			_, err := s.BeforeStart(ctx, sandbox)
			testenv.Must(t, err)
		case 5:
			// The owner's text is put back under a running guest.
			s.write("openclaw.json", owners)
			(&watcher{Policy: s.Policy, emit: func(report.Report) {}}).check(ctx, time.Now())
		case 6:
			line := fmt.Sprintf("// edit %d\n", i)
			owners = line + owners
			s.write("openclaw.json", line+s.text())
		case 7:
			// A new sandbox has only the config.
			testenv.Must(t, errors.Join(os.RemoveAll(s.target.StateDir), os.RemoveAll(s.target.ConfigPath+backupSuffix)))
			s.Policy = New(s.target)
		}
	}
}

func TestNoByteIsLostThroughAnyCommands(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 26))
		steps := make([]byte, 6)
		for i := range steps {
			steps[i] = byte(random.Uint32())
		}
		playCommands(t, randomConfig(random), steps)
	}
}

func FuzzNoByteIsLost(f *testing.F) {
	for seed := range uint64(4) {
		f.Add(randomConfig(rand.New(rand.NewPCG(seed, 27))), []byte{42, 6, 5, 7, 1, 235})
	}
	f.Fuzz(func(t *testing.T, config string, steps []byte) {
		// A config that has a record already is not the owner's alone.
		if !strings.Contains(config, "undo") && !strings.Contains(config, "stateDir") {
			playCommands(t, config, steps[:min(len(steps), 8):min(len(steps), 8)])
		}
	})
}

const commented = "// my gateway\n{\n  gateway: {mode: 'local'}, // always\n  agents: {defaults: {model: 'xai/g'}},\n}\n"

func TestWhatTheOwnerAddsAmongOurKeysStays(t *testing.T) {
	s := newScratch(t, commented)
	s.apply(usual, Sandbox{})
	s.write("openclaw.json", strings.NewReplacer(`"browser"`, `"browser", 'canvas' // mine too`, `"stateDir"`, `/* where */ "stateDir"`,
		`"allowConversationAccess"`, `timeoutMs: 5, "allowConversationAccess"`).Replace(strings.Replace(s.text(), `"add": "browser"`, `"add": 'browser'`, 1)))
	s.apply(Choices{}, Sandbox{})
	s.remove()
	contains(t, s.text(), "// my gateway", "model: 'xai/g'", "'canvas' // mine too", "/* where */", "timeoutMs: 5")
	s.expect("tools", `{"deny":["canvas"]}`, "plugins", `{"entries":{"clawguest-guard":{"hooks":{"timeoutMs":5}}}}`)
}

func TestClawBridgeGetsStrictJSON(t *testing.T) {
	s := newScratch(t, commented, "ELASTICCLAW_CLAW_ID=c1")
	for range 2 {
		if result := s.apply(usual, Sandbox{}); !result.Reformatted || !json.Valid([]byte(s.text())) {
			t.Fatalf("config:\n%s", s.text())
		}
		s.apply(Choices{}, Sandbox{})
		s.remove()
		if s.text() != commented {
			t.Fatalf("after remove:\n%s", s.text())
		}
	}
}

// configOfEb40546 is what that commit made of commented, with --fallback xai/h.
func configOfEb40546(s *scratch) string {
	return strings.ReplaceAll(read(s.t, "testdata/eb40546.json"), "/state", s.target.StateDir)
}

func TestTheUndoLogAndBackupOfEb40546StillWork(t *testing.T) {
	for _, applyAgain := range []bool{false, true} {
		s := newScratch(t, "")
		s.write("openclaw.json", configOfEb40546(s))
		s.write("openclaw.json"+backupSuffix, commented)
		if applyAgain {
			s.apply(usual, Sandbox{})
		}
		s.remove()
		if s.text() != commented {
			t.Errorf("after remove:\n%s", s.text())
		}
	}
}

func TestTheLastFileWithTheCommentsIsNeverOverwritten(t *testing.T) {
	// eb40546 left this after apply and remove.
	s := newScratch(t, plain)
	s.write("openclaw.json"+backupSuffix, commented)
	s.apply(usual, Sandbox{})
	if kept := read(t, s.target.ConfigPath+backupSuffix+"."+digest([]byte(commented))); kept != commented {
		t.Errorf("set aside: %q", kept)
	}
}

func TestRemoveReachesTheConfigOfAnotherProfile(t *testing.T) {
	s := newScratch(t, commented)
	s.apply(usual, Sandbox{})
	other := s.target
	other.ConfigPath = filepath.Join(s.home, "other.json")
	_, err := New(other).Remove(t.Context())
	testenv.Must(t, err)
	if s.text() != commented {
		t.Errorf("the plugin is gone, and the config is:\n%s", s.text())
	}
}
