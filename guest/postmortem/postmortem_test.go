package postmortem

import (
	"bytes"
	"cmp"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/clawguest/clawguest/guest/guestlog"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

func TestACurveKeepsItsSpanItsPeakAndItsLatest(t *testing.T) {
	for seed := range uint64(20) {
		random, now, c := rand.New(rand.NewPCG(seed, 0)), time.Unix(0, 0), curve(nil)
		read := func(after time.Duration, mebibytes int64) {
			now = now.Add(after)
			c = c.add(sample{now, mebibytes<<20 + random.Int64N(64<<10)})
		}
		for range 200 {
			read(3*time.Second, 100)
		}
		// The guard reads hundreds of times a second in a climb.
		for i := range int64(400) {
			read(2*time.Millisecond, 100+i)
		}
		for range 1 + random.IntN(3000) {
			read(10*time.Millisecond, 100)
		}
		samples := c.before(now)
		peak := slices.MaxFunc(c, func(a, b sample) int { return cmp.Compare(a.UsedBytes, b.UsedBytes) })
		oldest := time.Duration(samples[0].BeforeMS) * time.Millisecond
		if len(c) > maxSamples || peak.UsedBytes < 490<<20 || samples[len(c)-1].BeforeMS != 0 || oldest > curveSpan || oldest < curveSpan/2 {
			t.Fatalf("seed %d gives %v", seed, samples)
		}
	}
}

func TestACurveEndsAtTheKill(t *testing.T) {
	at := func(beforeMS, used int64) report.MemorySample {
		return report.MemorySample{BeforeMS: beforeMS, UsedBytes: used}
	}
	got := endAtKill([]report.MemorySample{at(9000, 50), at(3000, 10), at(80, 99), at(20, 60), at(5, 2)}, 100)
	if want := []report.MemorySample{at(9000, 50), at(3000, 10), at(80, 99), at(0, 100)}; !slices.Equal(got, want) {
		t.Errorf("the curve is %v", got)
	}
}

func TestThePlotShowsTheEndsOfAFlatStretch(t *testing.T) {
	p := PostMortem{LimitBytes: 40 << 20}
	for i, mebibytes := range []int64{2, 2, 2, 2, 5, 1} {
		p.Memory = append(p.Memory, report.MemorySample{BeforeMS: int64(7-i) * 1000, UsedBytes: mebibytes << 20})
	}
	const want = "7s before 2 MiB ## 4s before 2 MiB ## 3s before 5 MiB ##### 2s before 1 MiB #"
	if got := strings.Join(strings.Fields(p.plotMemory()), " "); got != want {
		t.Errorf("the plot is\n%s", p.plotMemory())
	}
}

func TestOnlyWellKnownProgramsAreNamed(t *testing.T) {
	for comm, want := range map[string]string{
		"node": "node", "MainThread": "node", "python3.12": "python", "npm install acme": "npm", "openclaw-gatewa": "openclaw",
		"git-lfs": "git-lfs", "cc1plus": "cc1plus", "go": "go", "goldmine": "other", "acme-billing": "other", "": "other",
	} {
		if got := programName(comm); got != want {
			t.Errorf("%q is called %q, want %q", comm, got, want)
		}
	}
}

func TestSizesFromAfterADeathAreDropped(t *testing.T) {
	const wrapper, agent, tool, stranger = 1 << 30, 1<<30 + 1, 1<<30 + 2, 1<<30 + 3
	process := func(pid, parent int, name string, size int64) proc.Stat {
		return proc.Stat{ID: proc.ID{PID: pid}, Parent: parent, Name: name, ResidentBytes: size}
	}
	table := proc.Table{process(wrapper, 1, "sh", 1), process(agent, wrapper, "node", 5), process(tool, agent, "rustc", 9), process(stranger, 1, "java", 99)}
	want := []report.ProcessSize{{Name: "rustc", Bytes: 9}, {Name: "agent", Bytes: 5}, {Name: "sh", Bytes: 1}}
	if got, lives := largestProcesses(slices.Clone(table), wrapper, agent); !lives || !slices.Equal(got, want) {
		t.Errorf("the largest are %v", got)
	}
	table[1].Dying = true
	if got, lives := largestProcesses(table, wrapper, agent); lives {
		t.Errorf("the largest are %v", got)
	}
}

func TestSignatures(t *testing.T) {
	for output, want := range map[string]string{
		"Error: ENOSPC: no space left on device, write\n\nNode.js v24.1.0\n":         "disk_full uncaught_exception",
		"Error: ENOSPC: System limit for number of file watchers reached":            "too_many_files",
		"Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'x'":                      "missing_module",
		`- Failed to install missing configured plugin "codex" from @openclaw/codex`: "plugin_install_failed",
		"panic: runtime error":                                                      "panic",
		"sh: 1: tsc: not found\n":                                                   "missing_command",
		"starting on Node.js v24.1.0; don't panic: all is well":                     "",
		`{"type":"user","content":"cp: No space left on device"}` + "\n":            "",
		strings.Repeat("x", 3000) + `if(e.code==="EACCES")` + "\nError: EADDRINUSE": "port_in_use",
	} {
		if got := strings.Join(findSignatures([]byte(output)), " "); got != want {
			t.Errorf("%.80q shows %q, want %q", output, got, want)
		}
	}
}

func TestEveryTextShowsItsSignature(t *testing.T) {
	for _, s := range signatures {
		for _, text := range s.texts {
			if got := findSignatures([]byte(text)); !slices.Contains(got, s.name) {
				t.Errorf("%q shows %v", text, got)
			}
		}
	}
}

func TestTheManualListsEverySignature(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs/reference/postmortem.md"))
	testenv.Must(t, err)
	for _, s := range signatures {
		if !bytes.Contains(manual, []byte("| `"+s.name+"` |")) {
			t.Errorf("docs/reference/postmortem.md lacks %s", s.name)
		}
	}
}

// rig is a collector that keeps what it seals.
type rig struct {
	*Collector
	mu     sync.Mutex
	sealed [][]byte
}

func newRig(t *testing.T, output func() []byte, keys ...string) *rig {
	r := &rig{}
	r.Collector = NewCollector(Options{
		Folder: Folder{t.TempDir(), func() []string { return nil }}, SealTo: keys,
		Status: func() report.Document { return report.Document{ID: "c1"} }, AgentPID: func() int { return 0 },
		Send: func(_ time.Time, ageFile []byte) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.sealed = append(r.sealed, ageFile)
		},
	})
	r.SetOutput(output, "")
	r.Examine(&report.Report{Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}})
	t.Cleanup(r.Flush)
	return r
}

func death(cause catalog.Cause, state report.ProcessState) *report.Report {
	r := cause.Raise(catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{LimitBytes: 1 << 30}})
	r.Process = &report.Process{Name: report.Agent, State: state}
	return &r
}

func newKey(t *testing.T) string {
	identity, err := age.GenerateX25519Identity()
	testenv.Must(t, err)
	return identity.Recipient().String()
}

func TestWhichFailuresAreSealed(t *testing.T) {
	for cause, want := range map[catalog.Cause]int{
		catalog.TurnFailed: 1, catalog.ForAnyAgent(catalog.TurnFailed): 1, catalog.TurnNoModelCall: 1, catalog.StartTimedOut: 1, catalog.SidecarExited: 1,
		catalog.TurnRateLimited: 0, catalog.HealthMemory: 0, catalog.HealthToolOOM: 0,
	} {
		r := newRig(t, func() []byte { return nil }, newKey(t))
		r.Examine(new(cause.Raise(catalog.Facts{})))
		r.Flush()
		if len(r.sealed) != want {
			t.Errorf("%s/%s is sealed %d times", cause.Class, cause.Reason, len(r.sealed))
		}
	}
}

func TestACrashLoopIsSealedAFewTimesAndAtItsEnd(t *testing.T) {
	r := newRig(t, func() []byte { return nil }, newKey(t))
	for range 3 * sealsPerHour {
		r.Examine(death(catalog.AgentExited, report.ProcessRestarting))
		r.Flush()
	}
	r.Examine(death(catalog.AgentOOMKilled, report.ProcessStopped))
	r.Examine(new(catalog.SidecarExited.Raise(catalog.Facts{Subject: "bridge"})))
	latest := r.Latest()
	if len(r.sealed) != sealsPerHour+1 || latest.Failure.Class != report.OOMKilled || latest.Memory[len(latest.Memory)-1].UsedBytes != 1<<30 {
		t.Errorf("%d were sealed, and the latest is %+v", len(r.sealed), latest)
	}
	if !r.deathSeals.take(time.Now().Add(time.Hour)) {
		t.Error("the allowance does not come back")
	}
}

func TestTheLargestPostMortemFitsAndOpens(t *testing.T) {
	var identity *age.HybridIdentity
	var keys []string
	for range maxRecipients {
		identity, _ = age.GenerateHybridIdentity()
		keys = append(keys, identity.Recipient().String())
	}
	var everything []byte
	for _, s := range signatures {
		everything = append(everything, s.texts[0]+"\n"...)
	}
	// Masks and tabs make the text longer than the output was.
	output := append(bytes.Repeat([]byte("\tkey=é\n"), 5000), everything...)
	r := newRig(t, func() []byte { return output }, keys...)
	testenv.Must(t, os.WriteFile(guestlog.Path(r.Dir), output, 0o600))
	for i := range int64(maxSamples) {
		r.Observe(cgroup.Memory{Used: 1<<30 - i%2, Limit: 1 << 30})
	}
	r.Examine(death(catalog.AgentExited, report.ProcessStopped))
	latest := r.Latest()
	plain, err := age.Decrypt(bytes.NewReader(r.sealed[0]), identity)
	testenv.Must(t, err)
	if text, _ := io.ReadAll(plain); string(text) != latest.Text() || len(latest.Output) < maxOutputBytes-100 || len(r.sealed[0]) > wire.MaxSealedBytes {
		t.Errorf("%d bytes hold %d of text", len(r.sealed[0]), len(text))
	}
	if CheckRecipients(keys) != nil || CheckRecipients(append(keys, keys[0])) == nil || CheckRecipients([]string{keys[0], newKey(t)}) == nil {
		t.Error("too many keys, or a mix of kinds, are not told from good ones")
	}
}

func TestADeathDoesNotWaitForOutputThatIsStuck(t *testing.T) {
	unstuck := make(chan struct{})
	r := newRig(t, func() []byte { <-unstuck; return []byte("EADDRINUSE") })
	r.Examine(death(catalog.AgentExited, report.ProcessStopped))
	close(unstuck)
	if latest := r.Latest(); latest.Output != "EADDRINUSE" || !slices.Equal(latest.Signatures, []string{"port_in_use"}) {
		t.Errorf("the post-mortem is %+v", latest)
	}
}

func TestDamagedAndNewerFilesArePassedOver(t *testing.T) {
	folder := Folder{t.TempDir(), func() []string { return nil }}
	for content, want := range map[string]string{
		`{"v": 1, "failure": {}, "output": "kept"}`: "kept", `{"v": 2, "failure": {}, "output": "newer"}`: "", `{"v": 1, "fail`: "",
		`{"v": 1, "failure": {}, "output": "of another sandbox", "incarnation": "other"}`: "",
	} {
		testenv.Must(t, os.WriteFile(filepath.Join(folder.Dir, latestName), []byte(content), 0o600))
		if got := folder.Latest(report.Document{}).Output; got != want {
			t.Errorf("%s gives %q", content, got)
		}
	}
}

func TestWhat1b7c69bStoredOpens(t *testing.T) {
	const dir = "testdata/1b7c69b"
	stored, history := load[PostMortem](dir, latestName), load[record](dir, historyName)
	text := stored.Text()
	for _, want := range []string{"exited with code 3", "missing_module: ", "left-pad", "  agent\n", " before "} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from\n%s", want, text)
		}
	}
	if history.lastMeasured().IsZero() || len(history.Largest) == 0 {
		t.Errorf("the history is %+v", history)
	}
}

func TestAFailureReportedAgainKeepsItsEvidence(t *testing.T) {
	r := newRig(t, func() []byte { return []byte("EADDRINUSE") })
	again := death(catalog.AgentExited, report.ProcessStopped)
	again.Failure.Evidence.PostMortem = &report.PostMortem{Signatures: []string{"disk_full"}}
	r.Examine(again)
	if got := r.Latest().Signatures; !slices.Equal(got, []string{"disk_full"}) {
		t.Errorf("the signatures are %v", got)
	}
}

func TestOfFailuresAtOneTimeTheFirstIsKept(t *testing.T) {
	c, at := &Collector{}, time.Now()
	first := &draft{failure: &report.Failure{At: at}}
	c.pending = first
	c.writeSoon(&draft{failure: &report.Failure{At: at}})
	kept := c.pending == first
	c.writeSoon(&draft{failure: &report.Failure{At: at.Add(time.Second)}})
	if !kept || c.pending == first {
		t.Error("a failure of the same time has replaced the first, or a later one has not")
	}
}

func TestFailedTurnsDoNotUseUpTheSealsOfDeaths(t *testing.T) {
	r := newRig(t, func() []byte { return nil }, newKey(t))
	for range sealsPerHour + 1 {
		r.Examine(new(catalog.TurnFailed.Raise(catalog.Facts{})))
		r.Flush()
	}
	r.Examine(death(catalog.AgentExited, report.ProcessRestarting))
	r.Flush()
	if len(r.sealed) != sealsPerHour+1 {
		t.Errorf("%d were sealed", len(r.sealed))
	}
}

func TestTheOutputOutlastsItsStreams(t *testing.T) {
	output := []byte("last words")
	r := newRig(t, func() []byte { return output })
	r.KeepOutput()
	output = nil
	if got := r.Latest().Output; got != "last words" {
		t.Errorf("the output is %q", got)
	}
}

func TestTheEndOfALogStartsAtAWholeLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	testenv.Must(t, os.WriteFile(path, []byte(strings.Repeat("x", tailBytes)+"\nlast\n"), 0o600))
	// The second offset is from before the log was truncated.
	for _, from := range []int64{0, 2 * tailBytes} {
		if got := string(readTail(path, from)); got != "last\n" {
			t.Errorf("from %d the end is %.40q", from, got)
		}
	}
}

func TestTheGuestsLogIsMaskedToo(t *testing.T) {
	folder := Folder{t.TempDir(), func() []string { return []string{"swordfish"} }}
	testenv.Must(t, os.WriteFile(guestlog.Path(folder.Dir), []byte("got swordfish\n"), 0o600))
	if got := folder.Latest(report.Document{}).GuestLog; got != "got [masked]" {
		t.Errorf("the log is %q", got)
	}
}

func TestOnlyAnUnrelatedLaterFailureOutdatesAPostMortem(t *testing.T) {
	p := PostMortem{Failure: &report.Failure{At: time.Now()}}
	for class, want := range map[report.Class]bool{report.TurnInterrupted: true, report.TurnStalled: false} {
		var status report.Document
		status.Failure = &report.Failure{Class: class, At: p.Failure.At.Add(time.Second)}
		if got := p.isLatest(status); got != want {
			t.Errorf("after %s it is the latest: %t", class, got)
		}
	}
}
