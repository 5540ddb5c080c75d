package stdio

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/filewatch"
	"github.com/clawguest/clawguest/internal/sleep"
)

// The intervals at which a file that is not growing is checked, with and without inotify.
const (
	idlePoll      = time.Minute
	unwatchedPoll = 100 * time.Millisecond
)

// follower calls check whenever one of its files may have grown. Files that are growing are
// polled, since a standing inotify watch would slow every write. Files that have stopped
// growing are watched, so that a burst is noticed at its first write.
type follower struct {
	files func() []*logFile
	// check reports whether a file has grown, and how soon to check again if so.
	check func() (grew bool, interval time.Duration)

	watcher *filewatch.Watcher
	stop    context.CancelFunc
	running sync.WaitGroup
}

func newFollower(files func() []*logFile, check func() (bool, time.Duration)) *follower {
	return &follower{files: files, check: check, watcher: filewatch.New(), stop: func() {}}
}

func (f *follower) start() {
	ctx, stop := context.WithCancel(context.Background())
	f.stop = stop
	f.running.Go(func() { f.run(ctx) })
}

// wake says that the list of files has changed.
func (f *follower) wake() { f.watcher.Wake() }

// close checks the files once more, and stops.
func (f *follower) close() {
	f.stop()
	f.running.Wait()
	go f.watcher.Close() // The kernel takes some milliseconds over this.
}

func (f *follower) run(ctx context.Context) {
	defer f.check()
	for ctx.Err() == nil {
		// The watch is set before the sizes are read, so that no write falls between the two.
		poll := unwatchedPoll
		if f.watch() {
			poll = idlePoll
		}
		grew, _ := f.check()
		if !grew && !f.watcher.Wait(ctx, poll) {
			continue
		}
		f.watcher.Watch(nil, nil)
		_, interval := f.check()
		for grew := true; grew && sleep.For(ctx, interval); {
			grew, interval = f.check()
		}
	}
}

// watch sets a watch on every file, and reports whether it could.
func (f *follower) watch() (complete bool) {
	for {
		files := f.files()
		var paths []string
		for _, file := range files {
			paths = append(paths, procPath(file.File))
		}
		complete = f.watcher.Watch(paths, nil)
		// Watch forgets an earlier wake, so a file that was added meanwhile needs another round.
		if slices.Equal(files, f.files()) {
			return complete
		}
	}
}
