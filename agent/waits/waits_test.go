package waits_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/waits"
	"github.com/clawguest/clawguest/internal/activity"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func command(startedAt, movedAt int, wait activity.Wait) activity.Group {
	return activity.Group{StartedAt: at(startedAt), MovedAt: at(movedAt), Wait: wait}
}

// Each piece of work began at 100 s and has had no event since. The sample is from 400 s, and the limit is 300 s.
func TestVerdicts(t *testing.T) {
	type scene = waits.Scene
	with := func(groups ...activity.Group) func(*scene) { return func(s *scene) { s.Commands = groups } }
	and := func(a, b func(*scene)) func(*scene) { return func(s *scene) { a(s); b(s) } }
	input, network, server := activity.Wait{On: activity.Input}, activity.Wait{On: activity.Network}, activity.Wait{On: activity.Clients}
	toolServer := activity.Group{StartedAt: at(100), MovedAt: at(100), Helper: true, Wait: input}
	unanswered := func(s *scene) { s.Traffic.AskedAt, s.Traffic.UnansweredAt = at(101), at(101) }
	for name, c := range map[string]struct {
		work waits.Work
		set  func(*scene)
		// want is the cause's id, or for a warning what is waited on.
		want string
		due  int
	}{
		"a prompt that nobody can answer":        {waits.Work{Kind: waits.Tool}, with(command(100, 100, input)), "stall_input", 150},
		"a pipe that another process may write":  {waits.Work{Kind: waits.Tool}, with(command(100, 100, activity.Wait{On: activity.Input, HasPeer: true})), "stall_input", 400},
		"a pipe beside a job that sleeps":        {waits.Work{Kind: waits.Tool}, with(command(9, 9, activity.Wait{On: activity.Timer}), command(100, 100, input)), "stall_input", 400},
		"a tool server that reads its requests":  {waits.Work{Kind: waits.Tool}, with(toolServer), "stall_tool_call", 400},
		"a call that waits for an earlier job":   {waits.Work{Kind: waits.Tool}, with(command(9, 390, activity.Wait{})), "stall_tool_call", 690},
		"a stuck command beside a busy job":      {waits.Work{Kind: waits.Tool}, with(command(9, 400, activity.Wait{}), command(100, 100, network)), "stall_network", 400},
		"a job that the call before has left":    {waits.Work{Kind: waits.Tool, LastResultAt: at(99)}, with(command(99, 400, activity.Wait{}), command(100, 100, network)), "stall_network", 400},
		"a tool server's call beside a server":   {waits.Work{Kind: waits.Tool, Several: true}, with(activity.Group{Helper: true, MovedAt: at(390)}, command(100, 100, server)), "stall_server", 690},
		"a script that sleeps beside its server": {waits.Work{Kind: waits.WholeRun}, and(with(command(9, 9, server)), func(s *scene) { s.Recognised, s.Agent.Wait.On = false, activity.Timer }), "timer", 400},
		"a daemon that works":                    {waits.Work{Kind: waits.Tool}, with(command(100, 100, activity.Wait{On: activity.Network, PeerMovedAt: at(390)})), "network", 400},
		"a daemon that has stopped working":      {waits.Work{Kind: waits.Tool}, with(command(100, 100, activity.Wait{On: activity.Network, PeerMovedAt: at(110)})), "stall_network", 400},
		"another user's command":                 {waits.Work{Kind: waits.Tool}, with(command(100, 100, activity.Wait{On: activity.Unknown, Hidden: true})), "tool", 400},
		"a tool that polls":                      {waits.Work{Kind: waits.Tool, Polls: true}, with(), "timer", 400},
		"a tool in a container":                  {waits.Work{Kind: waits.Tool}, func(s *scene) { s.Recognised, s.Agent.Wait.Hidden = false, true }, "tool", 400},
		"a silent model beside a busy job":       {waits.Work{Kind: waits.Model}, with(command(9, 400, activity.Wait{})), "turn_stalled", 400},
		"a hook that works":                      {waits.Work{Kind: waits.Model}, with(command(101, 390, activity.Wait{On: activity.Unknown})), "stall_command", 690},
		"a reply that arrives":                   {waits.Work{Kind: waits.Model}, func(s *scene) { s.Traffic.DataAt = at(399) }, "turn_stalled", 699},
		"keep-alives":                            {waits.Work{Kind: waits.Model}, func(s *scene) { s.Traffic.BytesAt = at(900) }, "stall_keep_alives", 700},
		"a gateway's other traffic":              {waits.Work{Kind: waits.Model}, func(s *scene) { s.Gateway, s.Traffic.DataAt = true, at(399) }, "turn_stalled", 400},
		"a kernel that hides sockets":            {waits.Work{Kind: waits.Model}, func(s *scene) { s.SocketsHidden = true }, "turn_prints_nothing", 700},
		"a command that is left running":         {waits.Work{Kind: waits.Tool, PollTime: time.Hour}, with(command(100, 100, server)), "stall_server", 400},
		"a silent model after that":              {waits.Work{Kind: waits.Tool, PollTime: time.Hour}, and(with(command(100, 400, server)), unanswered), "turn_stalled", 400},
		"a question":                             {waits.Work{Kind: waits.Approval}, with(toolServer), "turn_awaits_approval", 400},
		"a question that was answered":           {waits.Work{Kind: waits.Approval}, with(command(105, 105, network)), "stall_network", 405},
		"an answer and a sleeping job":           {waits.Work{Kind: waits.Exit}, with(command(9, 9, activity.Wait{On: activity.Timer})), "timer", 400},
		"a wrapper that awaits its next prompt":  {waits.Work{Kind: waits.Exit}, func(s *scene) { s.Recognised, s.Agent.Wait = false, input }, "", 0},
		"a wrapper's push": {waits.Work{Kind: waits.Exit}, func(s *scene) {
			s.Recognised, s.Agent.Wait = false, activity.Wait{On: activity.Network, Name: "git-remote-http"}
		}, "stall_network", 400},
		"a tool with no sample": {waits.Work{Kind: waits.Tool}, func(s *scene) { *s = scene{} }, "", 0},
	} {
		s := scene{Sample: activity.Sample{Since: start, At: at(400), Recognised: true}}
		c.set(&s)
		c.work.Since, c.work.ActiveAt = at(100), at(100)
		v := s.Judge(c.work, 5*time.Minute)
		got := v.Cause.ID
		if got == "" {
			got = v.WaitingOn
		}
		if got != c.want || c.due == 0 != v.Due.IsZero() || c.due != 0 && !v.Due.Equal(at(c.due)) {
			t.Errorf("%s: %q is due after %s, want %q after %d s", name, got, v.Due.Sub(start), c.want, c.due)
		}
	}
}

// Whatever else the sample shows, work whose own commands move is not due, and a command on a timer is no failure.
func TestMovingOrSleepingCommandsAreNeverAFailure(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	coin := func() bool { return random.IntN(2) == 0 }
	anyWait := func() activity.Wait {
		return activity.Wait{On: activity.Object(random.IntN(int(activity.Lock) + 1)), HasPeer: coin(), Terminal: coin(), Hidden: coin()}
	}
	for range 10_000 {
		s := waits.Scene{Gateway: coin(), Attended: coin(), Sample: activity.Sample{
			Since: start, At: at(1000), Recognised: true, SocketsHidden: coin(), Agent: command(0, random.IntN(1000), anyWait()),
			Traffic: activity.Traffic{AskedAt: at(random.IntN(200)), UnansweredAt: at(random.IntN(200)), BytesAt: at(random.IntN(1000))},
		}}
		for range random.IntN(4) {
			other := command(random.IntN(99), 100, anyWait())
			other.Helper = coin()
			s.Commands = append(s.Commands, other)
		}
		own := command(100, 1000, activity.Wait{})
		if coin() {
			own = command(100, 100, activity.Wait{On: activity.Timer})
		}
		s.Commands = append(s.Commands, own)
		kind := []waits.Kind{waits.Tool, waits.Approval, waits.Start, waits.Exit, waits.WholeRun}[random.IntN(5)]
		work := waits.Work{Kind: kind, Since: at(100), ActiveAt: at(100), Polls: coin(), Several: coin()}
		if v := s.Judge(work, 5*time.Minute); v.Cause.ID != "" && !v.Due.After(s.At) {
			t.Fatalf("%+v in %+v gives %+v", work, s, v)
		}
	}
}
