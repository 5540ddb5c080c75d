package wrapper

import (
	"log"
	"os"

	"github.com/clawguest/clawguest/internal/proc"
)

// firstChoice is the highest OOM score. It outweighs any difference in size.
const firstChoice = 1000

// oomBias makes the guest the kernel's last choice of victim, so that it survives
// to report the kill. The zero value changes nothing.
type oomBias struct{ guest, child int }

func newOOMBias(memoryLimit int64) oomBias {
	self := proc.ID{PID: os.Getpid()}
	inherited := self.OOMScore()
	// A point is a thousandth of the limit. Children get just enough to outweigh the
	// guest: more would put the gateway ahead of its tools, which run at 1000.
	const guestWeight, least, most = 32 << 20, 10, 900
	points := int64(least)
	if memoryLimit > 0 {
		points = min(max(guestWeight*1000/memoryLimit, least), most)
	}
	bias := oomBias{guest: -999, child: min(max(inherited, 0)+int(points), firstChoice)}
	if inherited == -1000 || self.SetOOMScore(bias.guest) != nil {
		bias.guest = inherited // an ordinary user can go no lower
	}
	return bias
}

// asChild takes on a child's score until restore. Setting it after the fork would
// miss whatever the child had started by then.
func (b oomBias) asChild() (restore func()) {
	if b.child == 0 {
		return func() {}
	}
	set := func(score int) {
		if err := (proc.ID{PID: os.Getpid()}).SetOOMScore(score); err != nil {
			log.Printf("cannot set the OOM score: %v", err)
		}
	}
	set(b.child)
	return func() { set(b.guest) }
}

// steer makes the agent's commands the kernel's first choice, and takes that back from
// a process that has turned out to be the agent.
func (g *guard) steer(c census) {
	steered := make(map[proc.ID]bool, len(c.tree))
	for _, p := range c.tree {
		was, seen := g.steered[p.ID]
		steered[p.ID] = c.isCommand(p)
		// A write fails for a process that has ended or become another user, and nothing can be done about either.
		switch now := steered[p.ID]; {
		case seen && was == now:
		case now:
			_ = p.SetOOMScore(firstChoice)
		case was, c.agent.Has(p.ID) && p.OOMScore() == firstChoice:
			_ = p.SetOOMScore(c.root.OOMScore())
		}
	}
	g.steered = steered
}
