package report

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// step reads "run", "end", "agent=STATE", "fail:CLASS[@SUBJECT]", "die:CLASS",
// "again:CLASS", "ok:CLASS[@SUBJECT]", "pass:CHECK", "warn:CODE" and "unwarn:CODE".
func step(word string) Report {
	verb, rest, _ := strings.Cut(strings.Replace(word, "=", ":", 1), ":")
	class, subject, _ := strings.Cut(rest, "@")
	switch verb {
	case "run":
		return Report{Kind: KindRunStarted, Run: &Run{}}
	case "end":
		code := 1
		return Report{Kind: KindRunEnded, Run: &Run{ExitCode: &code}}
	case "agent", "bridge":
		return Report{Kind: KindProcess, Process: &Process{Name: verb, State: ProcessState(rest)}}
	case "die", "again":
		state := map[string]ProcessState{"die": ProcessStopped, "again": ProcessRestarting}[verb]
		return Report{Kind: KindFailure, Failure: &Failure{Class: Class(class), Subject: Agent}, Process: &Process{Name: Agent, State: state}}
	case "fail":
		return Report{Kind: KindFailure, Failure: &Failure{Class: Class(class), Subject: subject}}
	case "ok":
		return Report{Kind: KindRecovered, Recovery: &Recovery{Class: Class(class), Subject: subject}}
	case "pass":
		return Report{Kind: KindChecks, Checks: []Check{{Name: rest, Result: Pass}}}
	case "warn":
		return Report{Kind: KindWarning, Warning: &Note{Code: rest}}
	default:
		return Report{Kind: KindWarningCleared, Warning: &Note{Code: rest}}
	}
}

func fold(reports []Report, presence Presence) Document {
	var f Fold
	for _, r := range reports {
		f.Apply(r)
	}
	return f.Document("c1", presence)
}

func TestStatuses(t *testing.T) {
	const up = "run agent=running "
	alive, dead, silent := Presence{Alive: true}, Presence{}, Presence{MayReturn: true}
	for _, c := range []struct {
		story    string
		presence Presence
		want     string
	}{
		{"", dead, "idle"},
		{"fail:tool_missing@t fail:workspace_incomplete@r", dead, "workspace_incomplete workspace_incomplete terminal"},
		{"fail:tool_missing@t fail:workspace_incomplete@r pass:r", dead, "bootstrap_failed tool_missing terminal"},
		{"fail:tool_missing@t pass:t", dead, "idle"},
		{"fail:tool_missing@t run", alive, "starting"},
		{"run fail:env_missing@e end", dead, "bootstrap_failed env_missing terminal"},
		{"run agent=starting fail:start_timeout@agent", alive, "bootstrap_failed start_timeout"},
		{"run agent=starting fail:start_timeout@agent agent=running", alive, "running"},
		{"run agent=starting die:start_failed", alive, "bootstrap_failed start_failed terminal"},
		{"run agent=starting die:oom_killed", alive, "stopped oom_killed terminal"},
		{up + "warn:w", alive, "running"},
		{up + "fail:workspace_incomplete@r", alive, "workspace_incomplete workspace_incomplete"},
		{up + "fail:disk_full fail:model_timeout@s", alive, "model_timeout model_timeout"},
		{up + "fail:model_auth@s fail:disk_full", alive, "degraded disk_full"},
		{up + "fail:novel ok:novel", alive, "running"},
		{up + "again:crashed", alive, "starting crashed"},
		{up + "again:crashed agent=running", alive, "running"},
		{up + "bridge=running fail:memory_pressure die:oom_killed", alive, "stopped oom_killed terminal"},
		{up + "die:killed pass:agent pass:r", dead, "stopped killed terminal"},
		{up + "fail:model_timeout@s agent=stopped", dead, "stopped terminal"},
		{up, dead, "offline guest_lost terminal"},
		{up + "fail:model_timeout@s", silent, "offline model_timeout"},
	} {
		var reports []Report
		for word := range strings.FieldsSeq(c.story) {
			reports = append(reports, step(word))
		}
		doc := fold(reports, c.presence)
		got := string(doc.Status)
		if doc.Failure != nil {
			got += " " + string(doc.Failure.Class)
		}
		if doc.Terminal {
			got += " terminal"
		}
		if got != c.want {
			t.Errorf("%q gives %q, want %q", c.story, got, c.want)
		}
	}
}

func TestRandomStories(t *testing.T) {
	words := strings.Fields(`run end agent=starting agent=running agent=stopped bridge=running die:killed die:port_in_use again:crashed
		fail:workspace_incomplete@r pass:r fail:model_timeout@s ok:model_timeout@s fail:disk_full ok:disk_full fail:novel ok:novel warn:w unwarn:w`)
	random := rand.New(rand.NewPCG(7, 8))
	for range 3000 {
		var story []string
		var reports []Report
		for seq := range uint64(random.IntN(30)) {
			story = append(story, words[random.IntN(len(words))])
			reports = append(reports, step(story[seq]))
			reports[seq].Seq = seq + 1
		}
		presence, kept := Presence{Alive: random.IntN(2) == 0}, random.Uint64()
		doc := fold(reports, presence)
		compacted := Essential(reports, func(r Report) bool { return kept>>r.Seq&3 == 0 })
		if got := fold(compacted, presence); !reflect.DeepEqual(got, doc) {
			t.Fatalf("compacting %v changes %+v to %+v", story, doc, got)
		}
		wellOrUnwell := doc.Status == StatusRunning || doc.Status == StatusDegraded || doc.Status == StatusModelTimeout
		if wellOrUnwell && (!doc.Ready() || !presence.Alive || doc.Terminal) {
			t.Fatalf("%v calls a dead agent %s", story, doc.Status)
		}
	}
}
