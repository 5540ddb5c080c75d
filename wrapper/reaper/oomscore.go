package reaper

import (
	"log"
	"os"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
)

// lastChoice is the lowest OOM score at which the kernel can still kill a process.
const lastChoice = -999

// oomBias makes the guest the kernel's last choice of victim, so that it survives to report a kill.
// Its children get the score that the guest inherited. The zero value changes nothing.
type oomBias struct {
	lowered   bool
	inherited int
}

// newOOMBias lowers the guest's score if it may. Under the group kill no score would save it, so it changes none.
func newOOMBias(group *cgroup.Group) oomBias {
	self := proc.ID{PID: os.Getpid()}
	inherited := self.OOMScore()
	if inherited <= lastChoice || group.GroupKill() {
		return oomBias{}
	}
	err := self.SetOOMScore(lastChoice) // An ordinary user may not.
	return oomBias{lowered: err == nil, inherited: inherited}
}

// asChild takes on the inherited score until restore. Setting a child's after the fork would
// miss whatever the child had started by then.
func (b oomBias) asChild() (restore func()) {
	if !b.lowered {
		return func() {}
	}
	set := func(score int) {
		if err := (proc.ID{PID: os.Getpid()}).SetOOMScore(score); err != nil {
			log.Printf("cannot set the OOM score: %v", err)
		}
	}
	set(b.inherited)
	return func() { set(lastChoice) }
}
