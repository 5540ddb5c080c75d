package memguard

import (
	"maps"
	"slices"

	"github.com/clawguest/clawguest/internal/proc"
)

// highestScore is the highest oom_score_adj. A difference of that many points outweighs any difference in size.
const highestScore = 1000

func raise(score int) int { return min(score+highestScore, highestScore) }

// steering raises the OOM scores of growing commands, and puts each back when its command has stopped growing.
type steering struct {
	// original holds the score that each raised process had before.
	original map[proc.ID]int
	// previous is the snapshot of the last call.
	previous *snapshot
}

func (st *steering) isRaised(id proc.ID) bool {
	_, raised := st.original[id]
	return raised
}

// raiseSuspect raises the score of a busy command that has gained an eighth of its size, which a server
// beside a leak has not. The next call of steer restores the score, unless it picks that command too.
func (st *steering) raiseSuspect(p process, gained int64) {
	if p.role != roleCommand || !p.Runnable || gained < p.ResidentBytes/8 || st.isRaised(p.ID) {
		return
	}
	// A process that has the highest score already may have inherited it. findHeirs deals with that.
	if score := p.OOMScore(); score < highestScore {
		st.original[p.ID] = score
		_ = p.SetOOMScore(raise(score))
	}
}

// steer makes those commands the kernel's first choice, and no others. A write fails
// for a process that has ended or become another user, and nothing can be done about either.
func (st *steering) steer(s *snapshot, toward []process) {
	if len(st.original) > 0 {
		st.findHeirs(s)
	}
	st.previous = s
	toward = slices.DeleteFunc(slices.Clone(toward), func(p process) bool { return p.role != roleCommand })
	for id, score := range maps.Clone(st.original) {
		if slices.ContainsFunc(toward, func(p process) bool { return p.ID == id }) {
			continue
		}
		// A process that has set a score of its own since keeps it.
		if id.Alive() && id.OOMScore() == raise(score) {
			_ = id.SetOOMScore(score)
		}
		delete(st.original, id)
	}
	for _, p := range toward {
		if !st.isRaised(p.ID) {
			st.original[p.ID] = p.OOMScore()
			_ = p.SetOOMScore(raise(st.original[p.ID]))
		}
	}
}

// findHeirs takes note of the new processes that have inherited a raised score, so that theirs is put back too.
func (st *steering) findHeirs(s *snapshot) {
	for _, p := range s.processes {
		if _, old := st.previous.find(p.ID); old || p.role == roleOutsider || st.isRaised(p.ID) {
			continue
		}
		if score, ok := st.inherited(s, p); ok && p.OOMScore() == raise(score) {
			st.original[p.ID] = score
		}
	}
}

// inherited returns the original score of the raised process that started p. The
// parent of an orphan is not known, so any raised process may have been it.
func (st *steering) inherited(s *snapshot, p process) (score int, ok bool) {
	for range len(s.processes) {
		parent, found := s.processes[p.Parent]
		if !found {
			break
		}
		if _, old := st.previous.find(parent.ID); old || st.isRaised(parent.ID) {
			score, ok = st.original[parent.ID]
			return score, ok
		}
		p = parent
	}
	// The highest is the safest to put back, since the agent may itself give its commands the highest score.
	return slices.Max(slices.Collect(maps.Values(st.original))), true
}
