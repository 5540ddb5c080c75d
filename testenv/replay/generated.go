package replay

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv/cli"
)

// Pieces has what one release printed in one form for each kind of step, from which any generated turn can be put together.
type Pieces struct {
	release    cli.Release
	form       cli.Form
	recordings cli.Recordings
	// opening is what comes before the first step.
	opening []string
	steps   map[string][]string
}

var (
	separator = regexp.MustCompile(cli.Separator + `-([a-z-]+)`)
	// turnBegins matches the line after which a turn's own events come.
	turnBegins = regexp.MustCompile(`"subtype":"init"|"type":"turn.started"|"method":"turn/started"`)
	callBegins = regexp.MustCompile(`^\{"(type":"assistant"|type":"item.started"|method":"item/started")`)
	threadID   = regexp.MustCompile(`"(?:threadId|session_id)":"([^"]+)"`)
)

// LoadPieces cuts up the recording of [cli.EveryStep].
func LoadPieces(t *testing.T, release cli.Release, form cli.Form) *Pieces {
	p := &Pieces{release: release, form: form, recordings: cli.LoadRecordings(t, release, form), steps: map[string][]string{}}
	kind := ""
	for line := range strings.Lines(p.recordings[cli.EveryStep].Stdout) {
		match := separator.FindStringSubmatch(line)
		switch {
		case match != nil:
			kind = match[1]
		case kind == "":
			p.opening = append(p.opening, line)
		default:
			p.steps[kind] = append(p.steps[kind], line)
		}
	}
	return p
}

// ending returns what a scenario printed after its turn began, as if in the thread of the pieces.
func (p *Pieces) ending(name string) []string {
	output := p.recordings[name].Stdout
	if own := threadID.FindStringSubmatch(output); own != nil {
		output = strings.ReplaceAll(output, own[1], threadID.FindStringSubmatch(strings.Join(p.opening, ""))[1])
	}
	lines := slices.Collect(strings.Lines(output))
	return lines[1+slices.IndexFunc(lines, turnBegins.MatchString):]
}

// Check plays a generated turn, and checks that it raises its fault and nothing else. A long command takes an hour.
func (p *Pieces) Check(t *testing.T, plan cli.Plan) {
	t.Helper()
	r := New()
	play := func(lines []string, replacements ...string) {
		for _, line := range lines {
			for pair := range slices.Chunk(replacements, 2) {
				line = strings.ReplaceAll(line, pair[0], pair[1])
			}
			r.Print(strings.TrimSuffix(line, "\n"))
			if strings.Contains(line, cli.LongCommand) && callBegins.MatchString(line) {
				r.Wait(time.Hour)
			}
		}
		r.Wait(Stall / 2)
	}
	play(p.opening)
	for i, step := range plan.Steps {
		if len(p.steps[step.Kind]) == 0 {
			t.Fatalf("the recording of %s has no step %s", cli.EveryStep, step.Kind)
		}
		// exec numbers its items, and no two have one id.
		play(p.steps[step.Kind], strconv.Itoa(cli.Placeholder), strconv.Itoa(step.Number), `"item_`, fmt.Sprintf(`"item_%d_`, i))
	}
	play(p.ending(plan.Ending))
	r.Wait(time.Hour)

	named := plan.Fault == ""
	for _, raised := range r.Reports() {
		if f := raised.Failure; f != nil && !cli.Describes(f, plan.Fault) {
			t.Fatalf("%s/%s was raised in %+v", f.Class, f.Reason, plan)
		}
		named = named || raised.Failure != nil
	}
	if ended := r.OpenTurns() == 0; !named || ended != cli.Named(p.form, plan.Ending).Ends(p.release) {
		t.Fatalf("the fault was named: %t, and the turn has ended: %t, in %+v", named, ended, plan)
	}
}
