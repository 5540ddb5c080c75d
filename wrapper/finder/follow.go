package finder

import (
	"context"
	"log"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
)

// After a start and at each turn, the process table is searched at intervals that double from
// firstSearch to lastSearch. Then the search stops, unless a turn still has no process.
const firstSearch, lastSearch = 25 * time.Millisecond, 6400 * time.Millisecond

// Options describe one command that may be a wrapper.
type Options struct {
	Root proc.ID
	// Stdout is the file that the command was given, or nil if that is unknown.
	Stdout os.FileInfo
	// Tree returns the command and its descendants.
	Tree func() proc.Table
	// Matches reports whether a command line is the agent's program or a launcher of it.
	Matches func(argv []string) bool
	// Wrappers may be nil.
	Wrappers Wrappers
	// KilledForMemory reports whether an OOM kill explains the end of a process.
	KilledForMemory func(*Process) bool
	// Turns is nil unless the agent's turns are read from its output.
	Turns Turns
	// Silent reports whether the agent is a server that has been ready, and does not answer now.
	Silent func(context.Context) bool
	// Unexplained is called when the agent has ended in a way that may or may not be a death.
	Unexplained func()
	// Sleep waits, and reports whether ctx lasted.
	Sleep func(context.Context, time.Duration) bool
}

// Event is something that the supervisor must know of the agent's process.
type Event struct {
	// Died is the process that has died, or nil to say that another has taken the place of the last that did.
	Died *Process
	// TurnsBefore is the time before which the dead process's turns began.
	TurnsBefore time.Time
}

// Follower follows the agent's processes beneath one command.
type Follower struct {
	options  Options
	latest   atomic.Pointer[Process]
	searches chan struct{}

	// running is held by Run, and guards the rest.
	running sync.Mutex
	// current is the process being followed, or nil. unfollow frees what that takes.
	current  *Process
	unfollow context.CancelFunc
	// parent is the pid of the parent of the last process that was followed.
	parent int
	// seen holds every match of the last search, which ended at searchedAt.
	seen       proc.Table
	searchedAt time.Time
	// down says that a death has been announced, and that no other agent has appeared since.
	down bool
	// reported says that the current process is beneath a wrapper that reports its death.
	reported bool
}

// NewFollower starts nothing.
func NewFollower(options Options) *Follower {
	return &Follower{options: options, searches: make(chan struct{}, 1), unfollow: func() {}}
}

// Latest returns the last process that was followed, which may have ended, or nil. A nil Follower has none.
func (f *Follower) Latest() *Process {
	if f == nil {
		return nil
	}
	return f.latest.Load()
}

// Search asks [Follower.Run] to search the process table soon.
func (f *Follower) Search() { sleep.Nudge(f.searches) }

// Run follows until ctx ends or it has announced a death. It may then be called again.
func (f *Follower) Run(ctx context.Context, announce func(Event)) {
	f.running.Lock()
	defer f.running.Unlock()
	var turnBegan <-chan struct{}
	if f.options.Turns != nil {
		turnBegan = f.options.Turns.TurnBegan()
	}
	for interval := firstSearch; ; {
		var due <-chan time.Time
		if interval <= lastSearch || f.down || len(f.seen) == 0 && turnBegan != nil && f.options.Turns.InTurn() {
			due = time.After(min(interval, lastSearch))
		}
		var ended <-chan struct{}
		if f.current != nil {
			ended = f.current.Done
		}
		select {
		case <-ctx.Done():
			return
		case <-ended:
		case <-due:
			interval = 2 * min(interval, lastSearch)
		case <-f.searches:
		case <-turnBegan:
			interval = firstSearch
			f.announceReturn(announce)
			// A search reads the whole process table, so turns in quick succession share one.
			if time.Since(f.searchedAt) < 8*firstSearch {
				continue
			}
		}
		// A process on its way out is waited for, so that no successor hides its end.
		if f.current != nil && !f.current.Healthy() {
			event := f.judgeEnd(ctx)
			if ctx.Err() != nil {
				return
			}
			f.current.Judged.Store(event.Died == nil)
			f.current, interval = nil, firstSearch
			if event.Died != nil {
				f.down = true
				event.Died.Died.Store(true)
				announce(event)
				return
			}
		}
		if f.search() {
			f.announceReturn(announce)
		}
	}
}

func (f *Follower) announceReturn(announce func(Event)) {
	if f.down {
		f.down = false
		if f.current == nil {
			f.latest.Store(nil) // Its death explains no later exit of the command.
		}
		announce(Event{})
	}
}

func (f *Follower) find() proc.Table { return f.findIn(f.options.Tree()) }

// findIn returns the agent's processes. A launcher that has outlived its program by a moment is not another agent.
func (f *Follower) findIn(tree proc.Table) proc.Table {
	return Find(f.options.Root, tree, f.options.Matches, f.options.Wrappers).Filter(func(p proc.Stat) bool {
		return p.PID != f.parent || p.ID == f.options.Root || slices.ContainsFunc(tree.Children(p), func(child proc.Stat) bool { return !child.Dying })
	})
}

// search follows the newest match, unless that is the command itself, and reports whether there is any.
func (f *Follower) search() (found bool) {
	tree := f.options.Tree()
	f.seen, f.searchedAt = f.findIn(tree), time.Now()
	if len(f.seen) == 0 {
		return false
	}
	newest := f.seen[len(f.seen)-1]
	if newest.ID == f.options.Root || f.current != nil && !f.current.Healthy() {
		return true
	}
	if f.current != nil && newest.ID == f.current.ID {
		f.current.trace(newest, tree, f.options.Stdout)
		return true
	}
	f.unfollow()
	// This outlasts Run, since the process's status may explain the exit of a launcher.
	following, cancel := context.WithCancel(context.Background())
	f.current, f.parent, f.unfollow = follow(following, newest), newest.Parent, cancel
	f.current.trace(newest, tree, f.options.Stdout)
	f.latest.Store(f.current)
	f.reported = f.options.Wrappers != nil && slices.ContainsFunc(tree, func(p proc.Stat) bool {
		return p.Started <= newest.Started && f.options.Wrappers.IsWrapper(p.Argv())
	})
	log.Printf("the agent beneath the command is process %d", newest.PID)
	return true
}
