package postmortem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report/catalog"
)

// Text is the post-mortem for people to read. It is also what gets sealed.
func (p *PostMortem) Text() string {
	var text strings.Builder
	if f := p.Failure; f != nil {
		fmt.Fprintf(&text, "%s (%s)\n%s\nGuest %s, failed at %s.\n", f.Message, f.Class, f.Remedy, p.ID, f.At.Format(time.RFC3339))
	} else {
		fmt.Fprintf(&text, "Nothing has failed.\nGuest %s, as at %s.\n", p.ID, p.TakenAt.Format(time.RFC3339))
	}
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&text, "\n== %s\n%s\n", title, strings.TrimSuffix(body, "\n"))
		}
	}
	if f := p.Failure; f != nil && f.Evidence.WaitingOn != "" {
		section("Waiting on", strings.TrimSuffix(f.Evidence.WaitingOn+", in "+f.Evidence.Program, ", in "))
	}
	section("Signatures in the output, which are only hints", p.describeSignatures())
	memory := "Memory"
	if p.LimitBytes > 0 {
		memory += ", of a limit of " + catalog.Bytes(p.LimitBytes)
	}
	section(memory, p.plotMemory())
	section("Largest processes", p.listLargest())
	section("The end of the agent's output", cmp.Or(p.Output, "None. The agent printed nothing, or its guest has gone and had no --log."))
	section("The end of clawguest's log", p.GuestLog)
	return text.String()
}

func (p *PostMortem) describeSignatures() (text string) {
	for _, s := range signatures {
		if slices.Contains(p.Signatures, s.name) {
			text += s.name + ": " + s.meaning + "\n"
		}
	}
	return text
}

// plotMemory draws the curve as bars, and only the ends of a flat stretch. A full bar is the limit, or else the peak.
func (p *PostMortem) plotMemory() (text string) {
	const width = 40
	full := max(p.LimitBytes, 1)
	for _, s := range p.Memory {
		full = max(full, s.UsedBytes)
	}
	bar := func(i int) string { return strings.Repeat("#", max(int(p.Memory[i].UsedBytes*width/full), 1)) }
	for i, s := range p.Memory {
		if i > 0 && i+1 < len(p.Memory) && bar(i-1) == bar(i) && bar(i) == bar(i+1) {
			continue
		}
		before := catalog.Duration(time.Duration(s.BeforeMS) * time.Millisecond)
		text += fmt.Sprintf("%6s before  %8s  %s\n", before, catalog.Bytes(s.UsedBytes), bar(i))
	}
	return text
}

func (p *PostMortem) listLargest() (text string) {
	for _, process := range p.Largest {
		text += fmt.Sprintf("%8s  %s\n", catalog.Bytes(process.Bytes), process.Name)
	}
	return text
}
