package checklist

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report/catalog"
)

const eraseLine = "\r\x1b[K"

// meter is the one line that shows what the unfinished checks are doing.
type meter struct {
	enabled bool

	mu    sync.Mutex
	steps []step
	since time.Time
	shown string
}

type step struct{ check, doing string }

// Progress shows what a check is doing, or with "" that it is done. Off a
// terminal it prints nothing, since every line there displaces the cause.
func (p *Printer) Progress(check, doing string) {
	m := &p.meter
	if !m.enabled {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.since.IsZero() {
		m.since = time.Now()
	}
	switch i := slices.IndexFunc(m.steps, func(s step) bool { return s.check == check }); {
	case i >= 0 && doing == "":
		m.steps = slices.Delete(m.steps, i, i+1)
	case i >= 0:
		m.steps[i].doing = doing
	case doing != "":
		m.steps = append(m.steps, step{check, doing})
	}
	p.redraw()
}

// EndProgress erases the progress line. [Printer.Print] does so itself.
func (p *Printer) EndProgress() {
	p.meter.mu.Lock()
	defer p.meter.mu.Unlock()
	p.meter.steps = nil
	p.redraw()
}

func (p *Printer) redraw() {
	m := &p.meter
	var parts []string
	for _, s := range m.steps {
		parts = append(parts, s.check+": "+s.doing)
	}
	line := strings.Join(parts, ", ")
	if line != "" {
		// A line that wrapped could not be erased.
		line = fitColumns(catalog.Duration(time.Since(m.since).Truncate(time.Second))+"  "+line, p.width-1)
	}
	if line != m.shown {
		m.shown = line
		fmt.Fprint(p.out, eraseLine+line)
	}
}
