// Package checklist prints what the gate found: in full for a person at a
// terminal, and otherwise in the few lines that survive a hub.
package checklist

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Printer writes to one stream. Its methods are safe for concurrent use.
type Printer struct {
	out io.Writer
	// width is that of the terminal, and zero where out is not one.
	width  int
	colour bool
	meter  meter
}

const defaultWidth = 80

// New suits the output to what out is, and to NO_COLOR and TERM.
func New(out io.Writer) *Printer {
	p := &Printer{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.width, _, _ = term.GetSize(int(file.Fd()))
		if p.width <= 0 {
			p.width = defaultWidth
		}
		p.meter.enabled = os.Getenv("TERM") != "dumb"
		p.colour = p.meter.enabled && os.Getenv("NO_COLOR") == ""
	}
	return p
}

// Terminal reports whether a person is likely reading.
func (p *Printer) Terminal() bool { return p.width > 0 }

// Print writes the table on a terminal, and [Brief] anywhere else.
func (p *Printer) Print(findings []catalog.Finding, capabilities map[string]report.Capability) error {
	p.EndProgress()
	text := Brief(findings)
	if p.Terminal() {
		text = p.table(findings, capabilities)
	}
	_, err := io.WriteString(p.out, text)
	return err
}
