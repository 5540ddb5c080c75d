package receiver_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

// longSilence makes a guest offline, also in the grace after a start.
const longSilence = 32 * time.Second

// platform is a receiver on a fake clock, with the failures that it has announced.
type platform struct {
	*receiver.Receiver
	t  *testing.T
	db *sql.DB

	mu        sync.Mutex
	announced []string
}

func onPlatform(t *testing.T, test func(*testing.T, *platform)) {
	synctest.Test(t, func(t *testing.T) {
		p := &platform{t: t, db: database(t)}
		p.start()
		test(t, p)
	})
}

func (p *platform) start() {
	p.Receiver = open(p.t, p.db, receiver.Options{OnChange: func(c receiver.Change) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if c.Now.Failure != nil {
			p.announced = append(p.announced, nameOf(c.Now.Failure))
		}
	}})
}

func nameOf(f *report.Failure) string {
	if f == nil {
		return ""
	}
	return strings.TrimSuffix(string(f.Class)+"/"+f.Reason, "/")
}

func (p *platform) end(id string, ending receiver.Ending) (changed bool) {
	p.t.Helper()
	changed, err := p.End(p.t.Context(), id, ending)
	testutil.Must(p.t, err)
	return changed
}

// expect checks a guest's status and its highest failure, as in "stopped oom_killed/sandbox".
func (p *platform) expect(id, want string) report.Document {
	p.t.Helper()
	synctest.Wait()
	doc := statusOf(p.t, p.Receiver, id)
	if got := strings.TrimSpace(string(doc.Status) + " " + nameOf(doc.Failure)); got != want || doc.Status == report.StatusStopped && !doc.Terminal {
		p.t.Errorf("%s is %q, and terminal is %t; want %q", id, got, doc.Terminal, want)
	}
	return doc
}

// expectAnnounced checks the failures that have been announced, once there has been time for more.
func (p *platform) expectAnnounced(want ...string) {
	p.t.Helper()
	time.Sleep(2 * time.Second)
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.announced, want) {
		p.t.Errorf("%q were announced, want %q", p.announced, want)
	}
}

func (p *platform) expectHistory(want ...string) {
	p.t.Helper()
	history, err := p.Failures(p.t.Context(), time.Time{}, nil)
	testutil.Must(p.t, err)
	var got []string
	for _, s := range history.Failures {
		got = append(got, slices.Repeat([]string{nameOf(&report.Failure{Class: s.Class, Reason: s.Reason})}, s.Count)...)
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("the history has %q, want %q", got, want)
	}
}

// container is one run, with its reports numbered as its state folder would number them.
type container struct {
	*platform
	id, incarnation, runner string
	seq                     uint64
	startedAt               time.Time
	// skew is how far the guest's clock is ahead.
	skew time.Duration
}

// newContainer has not reported yet.
func (p *platform) newContainer(id string) *container {
	name := fmt.Sprint(id, " ", time.Now().UnixNano())
	return &container{platform: p, id: id, incarnation: name, runner: name, startedAt: time.Now()}
}

func (p *platform) run(id string, then ...report.Report) *container {
	c := p.newContainer(id)
	c.send(append([]report.Report{started, ready}, then...)...)
	return c
}

// restart starts the next container, which with a volume has the same state folder and finds that the last run vanished.
func (c *container) restart(volume bool) *container {
	next := c.newContainer(c.id)
	next.skew = c.skew
	if volume {
		next.incarnation, next.seq = c.incarnation, c.seq
		next.send(started, vanished)
	} else {
		next.send(started)
	}
	next.send(ready)
	return next
}

func (c *container) delivery(reports ...report.Report) *wire.Delivery {
	reports = slices.Clone(reports)
	for i := range reports {
		reports[i].At = time.Now().Add(c.skew)
	}
	d := batch(c.seq, reports...)
	d.Incarnation, d.Runner, d.RunAgeMs = c.incarnation, c.runner, proto.Uint64(uint64(time.Since(c.startedAt).Milliseconds()))
	d.Heartbeat.Memory = &wire.Memory{UsedBytes: 500 << 20, LimitBytes: 512 << 20}
	c.seq += uint64(len(reports))
	return d
}

func (c *container) send(reports ...report.Report) {
	c.t.Helper()
	deliver(c.t, c.Receiver, c.id, c.delivery(reports...))
}

// live sends heartbeats for a time.
func (c *container) live(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); c.send() {
		time.Sleep(min(5*time.Second, time.Until(end)))
	}
}

// ending is what Kubernetes would say of the container if that ended now.
func (c *container) ending(reason string) receiver.Ending {
	code := 137
	return receiver.Ending{
		Reason: reason, ExitCode: &code, Key: c.runner, Create: true,
		StartedAt: c.startedAt.Truncate(time.Second), FinishedAt: time.Now().Truncate(time.Second),
	}
}

var vanished = catalog.AgentVanishedUnwatched.Raise(catalog.Facts{Subject: report.Agent})

func diesOf(cause catalog.Cause) report.Report {
	r := cause.Raise(catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{UptimeMS: 7}})
	r.Process = &report.Process{Name: report.Agent, State: report.ProcessStopped}
	return r
}

func exitsWith(code int, signal string) report.Report {
	return report.Report{Kind: report.KindRunEnded, Run: &report.Run{ExitCode: &code, StopSignal: signal}}
}

func TestThePlatformsWordAgainstTheGuests(t *testing.T) {
	stopped := agentIs(report.ProcessStopped, 0)
	// Each case has the outcome of oom_killed, exited, evicted, deadline, node_lost and deleted. A dash leaves the guest's own.
	reasons := []string{"oom_killed", "exited", "evicted", "deadline", "node_lost", "deleted"}
	const involuntary = "terminated/evicted terminated/deadline terminated/node_lost"
	for name, c := range map[string]struct {
		last      []report.Report
		own, want string
	}{
		"no ending":               {nil, "", "oom_killed/sandbox exited/sandbox " + involuntary + " terminated/deleted"},
		"a failed turn":           {[]report.Report{timedOut}, "", "oom_killed/sandbox exited/sandbox " + involuntary + " terminated/deleted"},
		"a crash":                 {[]report.Report{diesOf(catalog.AgentCrashed), exitsWith(139, "")}, "crashed", "- - - - - -"},
		"a crash, and no more":    {[]report.Report{diesOf(catalog.AgentCrashed)}, "crashed", "- - - - - -"},
		"the guard's kill":        {[]report.Report{diesOf(catalog.AgentEndedByGuard), exitsWith(137, "")}, "oom_killed/guard", "- - - - - -"},
		"a kill with no counter":  {[]report.Report{diesOf(catalog.AgentKilledBlind)}, "killed/no_oom_counter", "oom_killed/sandbox - - - - -"},
		"an unknown end":          {[]report.Report{diesOf(catalog.AgentVanished)}, "vanished", "oom_killed/sandbox - " + involuntary + " terminated/deleted"},
		"a SIGTERM in a turn":     {[]report.Report{diesOf(catalog.TerminatedInTurn), exitsWith(143, "SIGTERM")}, "terminated/in_turn", "- - " + involuntary + " terminated/deleted"},
		"a SIGTERM between turns": {[]report.Report{stopped, exitsWith(0, "SIGTERM")}, "", "- - " + involuntary + " -"},
		"finished work":           {[]report.Report{stopped, exitsWith(0, "")}, "", "- - - - - -"},
	} {
		t.Run(name, func(t *testing.T) {
			onPlatform(t, func(t *testing.T, p *platform) {
				for i, want := range strings.Fields(c.want) {
					if want == "-" {
						want = c.own
					}
					want = strings.TrimSpace("stopped " + want)
					p.run("first "+reasons[i], c.last...)
					p.end("first "+reasons[i], receiver.Ending{Reason: reasons[i]})
					p.expect("first "+reasons[i], want)

					// The guest's last delivery is still on its way when the platform speaks.
					late := p.run("late " + reasons[i])
					last := late.delivery(c.last...)
					p.end(late.id, receiver.Ending{Reason: reasons[i]})
					time.Sleep(time.Second)
					deliver(t, p.Receiver, late.id, last)
					p.expect(late.id, want)
				}
			})
		})
	}
}

func TestAnEndingKeepsTheEvidenceAndIsAnnouncedOnce(t *testing.T) {
	for _, silence := range []time.Duration{0, longSilence} {
		onPlatform(t, func(t *testing.T, p *platform) {
			pressure := catalog.HealthMemoryThrottled.Raise(catalog.Facts{Evidence: report.Evidence{PeakBytes: 510 << 20}})
			c := p.run("c1", pressure)
			c.live(20 * time.Second)
			ending := c.ending(receiver.EndedOOMKilled)
			time.Sleep(silence)
			if !p.end("c1", ending) || p.end("c1", ending) {
				t.Error("only the first telling is a change")
			}
			p.expectAnnounced(append(slices.Repeat([]string{"memory_pressure/throttled"}, 1+int(silence/longSilence)), "oom_killed/sandbox")...)
			p.Close()
			p.announced = nil
			p.start()
			if p.end("c1", ending) || p.end("c1", receiver.Ending{Reason: receiver.EndedExited}) {
				t.Error("a repeat after a restart, or a vaguer word, is a change")
			}
			time.Sleep(longSilence)
			doc := p.expect("c1", "stopped oom_killed/sandbox")
			f, e := doc.Failure, doc.Failure.Evidence
			if f.Source != report.SourcePlatform || *e.ExitCode != 137 || e.PeakBytes != 510<<20 || e.LimitBytes != 512<<20 || doc.Ready() || len(doc.Conditions) != 2 {
				t.Errorf("the status is %+v, with %+v", doc, f)
			}
			if !strings.HasSuffix(f.Message, pressure.Failure.Message) || f.Remedy != pressure.Failure.Remedy || !strings.HasSuffix(receiver.Summary(doc), f.Remedy) {
				t.Errorf("where the memory went is lost from %+v, or from %q", f, receiver.Summary(doc))
			}
			outcomes, err := p.Outcomes(t.Context(), "c1")
			testutil.Must(t, err)
			if o := outcomes[0]; nameOf(o.FirstCause) != "oom_killed/sandbox" || o.Memory == nil || o.Memory.Class != report.OOMKilled {
				t.Errorf("the outcome is %+v", o)
			}
			p.expectAnnounced()
			p.expectHistory("memory_pressure/throttled", "oom_killed/sandbox")
		})
	}
}

func TestAMoreExactWordReplacesAVaguer(t *testing.T) {
	onPlatform(t, func(_ *testing.T, p *platform) {
		c := p.run("c1")
		c.live(time.Second)
		for _, reason := range []string{"exited", "evicted", "exited", "deleted"} {
			p.end("c1", c.ending(reason))
			time.Sleep(time.Second)
		}
		p.expect("c1", "stopped terminated/evicted")
		p.expectAnnounced("exited/sandbox", "terminated/evicted")
		p.expectHistory("terminated/evicted")
	})
}

func TestAnExitTakesItsCauseFromTheTerminationMessage(t *testing.T) {
	onPlatform(t, func(_ *testing.T, p *platform) {
		zero := 0
		p.run("clean", timedOut)
		p.end("clean", receiver.Ending{Reason: receiver.EndedExited, ExitCode: &zero})
		p.expect("clean", "stopped")
		p.end("gate", receiver.Ending{Reason: receiver.EndedExited, Class: report.ToolMissing, ClassReason: "TASK-TEXT", Create: true})
		p.expect("gate", "bootstrap_failed tool_missing")
		p.run("killed")
		p.end("killed", receiver.Ending{Reason: receiver.EndedOOMKilled, Class: report.ModelAuth})
		p.expect("killed", "stopped oom_killed/sandbox")
	})
}

func TestARestartedContainersEndLeavesTheNewRunAlone(t *testing.T) {
	for _, volume := range []bool{false, true} {
		for _, platformFirst := range []bool{false, true} {
			t.Run(fmt.Sprintf("volume %t, platform first %t", volume, platformFirst), func(t *testing.T) {
				onPlatform(t, func(t *testing.T, p *platform) {
					first := p.run("c1")
					first.live(3 * time.Second)
					ending := first.ending(receiver.EndedOOMKilled)
					if platformFirst {
						p.end("c1", ending)
					}
					time.Sleep(300 * time.Millisecond)
					second := first.restart(volume)
					if p.end("c1", ending) == platformFirst {
						t.Error("the ending must be a change the first time, and only then")
					}
					p.expect("c1", "running")
					second.live(12 * time.Second)
					if last := p.expect("c1", "running").LastFailure; nameOf(last) != "oom_killed/sandbox" {
						t.Errorf("the last failure is %+v", last)
					}
					if volume && !platformFirst {
						p.expectAnnounced("vanished/unwatched", "oom_killed/sandbox")
					} else {
						p.expectAnnounced("oom_killed/sandbox")
					}
					p.expectHistory("oom_killed/sandbox")
				})
			})
		}
	}
}

// Containers of random lengths follow one another closely, and the platform tells of each early or late.
func TestEachEndingFindsItsOwnRun(t *testing.T) {
	seeds := uint64(12)
	if onPostgres {
		seeds = 4 // A replica writes at every tick of the fake clock.
	}
	for seed := range seeds {
		onPlatform(t, func(t *testing.T, p *platform) {
			random := rand.New(rand.NewPCG(seed, 0))
			upTo := func(limit time.Duration) time.Duration { return time.Duration(1 + random.Int64N(int64(limit))) }
			c, volume, shortest := p.newContainer("c1"), seed%2 == 0, time.Second
			if seed%4 > 1 {
				// No rule can tell apart runs that are shorter than the difference of the clocks.
				c.skew, shortest = upTo(8*time.Second)-4*time.Second, 11*time.Second
			}
			c.send(started, ready)
			for range 3 {
				c.live(shortest + upTo(12*time.Second))
				ending := c.ending(receiver.EndedOOMKilled)
				if random.IntN(2) == 0 {
					p.end("c1", ending)
					p.expect("c1", "stopped oom_killed/sandbox")
				}
				time.Sleep(upTo(2 * time.Second))
				c = c.restart(volume)
				p.end("c1", ending)
				p.expect("c1", "running")
			}
			p.expectHistory(slices.Repeat([]string{"oom_killed/sandbox"}, 3)...)
			if t.Failed() {
				t.Logf("seed %d, skew %s", seed, c.skew)
			}
		})
	}
}

func TestALateEndingLeavesANewSandboxThatHasOnlyPassedItsGate(t *testing.T) {
	onPlatform(t, func(t *testing.T, p *platform) {
		first := p.run("c1")
		first.live(12 * time.Second)
		ending := first.ending(receiver.EndedEvicted)
		time.Sleep(longSilence)
		gate := p.newContainer("c1").delivery(report.Report{Kind: report.KindChecks, Checks: []report.Check{{Name: "tool git", Result: report.Pass}}})
		gate.Heartbeat, gate.RunAgeMs, gate.Runner = nil, nil, ""
		deliver(t, p.Receiver, "c1", gate)
		p.end("c1", ending)
		if last := p.expect("c1", "idle").LastFailure; nameOf(last) != "terminated/evicted" {
			t.Errorf("the last failure is %+v", last)
		}
	})
}

func TestAnIncarnationChoosesTheRun(t *testing.T) {
	onPlatform(t, func(t *testing.T, p *platform) {
		first := p.run("c1")
		time.Sleep(time.Second)
		first.restart(false)
		p.end("c1", receiver.Ending{Reason: receiver.EndedEvicted, Incarnation: first.incarnation})
		p.expect("c1", "running")
		outcomes, err := p.Outcomes(t.Context(), "c1")
		testutil.Must(t, err)
		if o := outcomes[1]; o.Status != report.StatusStopped || nameOf(o.Failure) != "terminated/evicted" {
			t.Errorf("the first sandbox's outcome is %+v", o)
		}
		if _, err := p.End(t.Context(), "c1", receiver.Ending{Reason: receiver.EndedEvicted, Incarnation: "none"}); !errors.Is(err, receiver.ErrChanged) {
			t.Errorf("an unknown incarnation gives %v", err)
		}
	})
}

func TestAGuestThatTurnsOutToLive(t *testing.T) {
	onPlatform(t, func(_ *testing.T, p *platform) {
		c := p.run("c1")
		time.Sleep(longSilence)
		ending := c.ending(receiver.EndedNodeLost)
		p.end("c1", ending)
		p.expect("c1", "stopped terminated/node_lost")
		time.Sleep(longSilence)
		c.send()
		p.end("c1", ending)
		p.expect("c1", "running")
		time.Sleep(longSilence)
		p.expect("c1", "offline guest_lost")
		p.end("c1", c.ending(receiver.EndedOOMKilled))
		p.expect("c1", "stopped oom_killed/sandbox")
	})
}

func TestAnUnconfirmedEndingWaitsForSilence(t *testing.T) {
	onPlatform(t, func(_ *testing.T, p *platform) {
		for id, reason := range map[string]string{"lives": "node_lost", "idle": "deleted", "killed": "deleted"} {
			c := p.run(id)
			ending := c.ending(reason)
			ending.Unconfirmed, ending.StartedAt, ending.FinishedAt = true, time.Time{}, time.Time{}
			p.end(id, ending)
			c.live(20 * time.Second)
			p.expect(id, "running")
			if id == "killed" {
				time.Sleep(20 * time.Second)
				p.expect(id, "stopped terminated/deleted")
				continue
			}
			c.send(agentIs(report.ProcessStopped, 0), exitsWith(143, "SIGTERM"))
			p.expect(id, "stopped")
		}
		p.expectAnnounced("terminated/deleted")
	})
}

func TestAnUnconfirmedEndingExplainsWhatTheNextRunFinds(t *testing.T) {
	onPlatform(t, func(t *testing.T, p *platform) {
		first := p.run("c1")
		first.live(12 * time.Second)
		ending := first.ending(receiver.EndedOOMKilled)
		ending.Unconfirmed = true
		p.end("c1", ending)
		time.Sleep(time.Second)
		p.newContainer("c1").send(started, vanished, ready)
		if last := p.expect("c1", "running").LastFailure; nameOf(last) != "oom_killed/sandbox" {
			t.Errorf("the last failure is %+v", last)
		}
		p.expectAnnounced("oom_killed/sandbox")
	})
}

func TestTheRunsBesideTheFirstEndWithIt(t *testing.T) {
	onPlatform(t, func(_ *testing.T, p *platform) {
		for _, id := range []string{"c1", "c1~2", "c1~3", "c10", "c2", "c2~2"} {
			p.run(id)
		}
		p.run("c1~4", agentIs(report.ProcessStopped, 0), exitsWith(0, ""))
		p.end("c1", receiver.Ending{Reason: receiver.EndedEvicted})
		p.end("c2~2", receiver.Ending{Reason: receiver.EndedEvicted})
		const evicted = "stopped terminated/evicted"
		for id, want := range map[string]string{"c1": evicted, "c1~2": evicted, "c1~3": evicted, "c1~4": "stopped", "c10": "running", "c2": "running", "c2~2": evicted} {
			p.expect(id, want)
		}
	})
}

func TestAGuestThatNeverReported(t *testing.T) {
	onPlatform(t, func(t *testing.T, p *platform) {
		if _, err := p.End(t.Context(), "c1", receiver.Ending{Reason: receiver.EndedOOMKilled}); !errors.Is(err, receiver.ErrUnknownGuest) {
			t.Errorf("without Create, an unknown guest gives %v", err)
		}
		silent := p.newContainer("c1")
		time.Sleep(time.Second)
		ending := silent.ending(receiver.EndedOOMKilled)
		ending.Labels = map[string]string{"node": "n1"}
		if !p.end("c1", ending) || p.end("c1", ending) || p.expect("c1", "stopped oom_killed/sandbox").Labels["node"] != "n1" {
			t.Error("the first ending alone must make the guest, with its labels")
		}
		time.Sleep(time.Second)
		c := p.run("c1")
		p.expect("c1", "running")
		p.expectAnnounced("oom_killed/sandbox")

		// The next container has the state folder, but dies before it reports. The one after that is well.
		c.send(diesOf(catalog.AgentCrashed), exitsWith(139, ""))
		time.Sleep(longSilence)
		p.end("c1", p.newContainer("c1").ending(receiver.EndedExited))
		p.expect("c1", "stopped exited/sandbox")
		time.Sleep(longSilence)
		third := p.newContainer("c1")
		third.incarnation, third.seq = c.incarnation, c.seq
		third.send(started, ready)
		p.expect("c1", "running")
		p.expectAnnounced("oom_killed/sandbox", "crashed", "exited/sandbox")

		if p.end("deleted", p.newContainer("deleted").ending(receiver.EndedDeleted)) {
			t.Error("the deletion of a pod that did nothing is recorded")
		}
	})
}

func TestTheEndOfASilentContainerIsToldAfterTheNextHasReported(t *testing.T) {
	for _, length := range []time.Duration{time.Second, 12 * time.Second} {
		onPlatform(t, func(_ *testing.T, p *platform) {
			silent := p.newContainer("c1")
			time.Sleep(length)
			ending := silent.ending(receiver.EndedOOMKilled)
			time.Sleep(500 * time.Millisecond)
			c := p.run("c1")
			p.end("c1", ending)
			p.expect("c1", "running")
			c.live(12 * time.Second)
			p.end("c1", ending)
			p.expect("c1", "running")
			p.expectAnnounced("oom_killed/sandbox")
		})
	}
}

func TestAGuestsFirstReportsArriveAfterItsEnding(t *testing.T) {
	onPlatform(t, func(t *testing.T, p *platform) {
		c := p.newContainer("c1")
		late := c.delivery(started, ready)
		late.Heartbeat = nil
		time.Sleep(2 * time.Second)
		p.end("c1", c.ending(receiver.EndedOOMKilled))
		deliver(t, p.Receiver, "c1", late)
		if doc := p.expect("c1", "stopped oom_killed/sandbox"); doc.Incarnation != c.incarnation {
			t.Errorf("the status is that of %s", doc.Incarnation)
		}
		p.expectHistory("oom_killed/sandbox")
	})
}

func TestARunThatIsReplacedWithNoEndingIsAnnounced(t *testing.T) {
	for name, c := range map[string]struct {
		then func(old *container)
		want []string
	}{
		"it is silent":      {func(*container) {}, []string{"vanished/replaced"}},
		"it lives on":       {func(old *container) { old.send() }, nil},
		"it stops politely": {func(old *container) { old.send(agentIs(report.ProcessStopped, 0), exitsWith(0, "")) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			onPlatform(t, func(t *testing.T, p *platform) {
				old := p.run("c1")
				time.Sleep(time.Second)
				next := old.restart(false)
				next.live(3 * time.Second)
				c.then(old)
				next.live(12 * time.Second)
				p.expectAnnounced(c.want...)
				if last := p.expect("c1", "running").LastFailure; nameOf(last) != strings.Join(c.want, "") {
					t.Errorf("the last failure is %+v", last)
				}
			})
		})
	}
}

func TestABadEndingIsRefused(t *testing.T) {
	r, code := open(t, database(t), receiver.Options{}), 256
	deliver(t, r, "c1", batch(0, started, ready))
	for want, ending := range map[string]receiver.Ending{
		"one of oom_killed": {Reason: "OOMKilled"},
		"0 to 255":          {Reason: "exited", ExitCode: &code},
		"the key":           {Reason: "exited", Key: "a\x00"},
		"the times":         {Reason: "exited", FinishedAt: time.Now().AddDate(9000, 0, 0)},
		"not the class":     {Reason: "exited", Class: "gpu_lost"},
		"a label's key":     {Reason: "exited", Labels: map[string]string{"a b": "c"}},
	} {
		if _, err := r.End(t.Context(), "c1", ending); !errors.Is(err, receiver.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v", ending, err)
		}
	}
	expectStatus(t, r, report.StatusRunning, "")
}

func TestAGuestCannotSpeakForThePlatform(t *testing.T) {
	r, forged := open(t, database(t), receiver.Options{}), diesOf(catalog.TerminatedEvicted)
	forged.Failure.Source = report.SourcePlatform
	deliver(t, r, "c1", batch(0, started, forged))
	if f := statusOf(t, r, "c1").Failure; f.Source != "" {
		t.Errorf("the failure is %+v", f)
	}
}

func TestTheLastReleasesGuestsTakeEndingsAndLabels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, releasedDatabase(t), receiver.Options{})
		labels := map[string]string{"node": "n1"}
		_, err := r.End(t.Context(), "c1", receiver.Ending{Reason: receiver.EndedEvicted, Labels: labels})
		testutil.Must(t, err)
		fleet, err := r.FleetWithLabels(t.Context(), labels, receiver.Query{Class: report.Terminated})
		if err != nil || len(fleet.Guests) != 1 || fleet.Guests[0].Guest.ID != "c1" {
			t.Errorf("the fleet is %+v, %v", fleet, err)
		}
	})
}

func TestLabelsFilterTheFleetAndVerifiedOnesWin(t *testing.T) {
	node := "n1"
	r := open(t, database(t), receiver.Options{Authenticators: []receiver.Authenticator{func(context.Context, string) (receiver.Grant, error) {
		return receiver.Grant{ID: "c1", Labels: map[string]string{"node": node}}, nil
	}}})
	startWith := func(labels map[string]string) report.Report {
		return report.Report{Kind: report.KindRunStarted, Labels: labels}
	}
	verified := func(d *wire.Delivery) {
		caller, err := r.Identify(t.Context(), "c1", "token")
		testutil.Must(t, err)
		_, err = caller.Deliver(d)
		testutil.Must(t, err)
	}
	expect := func(want string, pairs ...string) {
		t.Helper()
		labels, err := report.ParseLabels(pairs)
		testutil.Must(t, err)
		docs, _, err := r.PageWithLabels(t.Context(), labels, "", 0)
		testutil.Must(t, err)
		fleet, err := r.FleetWithLabels(t.Context(), labels, receiver.Query{})
		testutil.Must(t, err)
		var ids []string
		for _, doc := range docs {
			ids = append(ids, doc.ID)
		}
		if strings.Join(ids, " ") != want || fleet.Matched != len(ids) || len(fleet.Guests) != len(ids) {
			t.Errorf("%q gives the page %q, and the fleet %+v", pairs, ids, fleet)
		}
	}
	verified(batch(0, startWith(map[string]string{"node": "forged", "team": "a"}), ready))
	deliver(t, r, "c2", batch(0, startWith(map[string]string{"team": "a", "note": "100% 'x'"}), ready))
	deliver(t, r, "c3", batch(0, startWith(map[string]string{"team": "a", "bad": "\x00"}), ready))
	expect("c1 c2", "team=a")
	expect("c1", "team=a", "node=n1")
	expect("c2", "note=100% 'x'")
	expect("", "node=forged")
	expect("", "team=")

	node = "n2"
	verified(batch(2))
	expect("c1", "node=n2")
	deliver(t, r, "c2", batch(2, started))
	testutil.Must(t, r.Forget(t.Context(), "c1"))
	deliver(t, r, "c1", batch(0, started))
	expect("", "team=a")
}
