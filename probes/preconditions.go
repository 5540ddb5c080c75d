package probes

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/probes/internal/capture"
	"github.com/clawguest/clawguest/report/catalog"
)

// Precondition is a check that an agent's command line calls for.
type Precondition struct {
	// Program is the agent's program, as the command line has it. The check is made only if that is a compiled
	// program or lies in the npm package Package. A script of the same name may be a user's, and do anything first.
	Program, Package string
	// Check may run the program.
	Check func(context.Context, Trial) catalog.Finding
	// Untried is the finding if Check does not return in time.
	Untried catalog.Finding
}

// Trial is the agent's program in the agent's environment.
type Trial struct {
	gate *Gate
	path string
}

// Getenv returns a variable of the agent's.
func (t Trial) Getenv(name string) string {
	value, _ := t.gate.environ().Lookup(name)
	return value
}

// Run runs the program with those arguments, and returns the start of its stderr.
func (t Trial) Run(ctx context.Context, args ...string) (stderr string, err error) {
	var output capture.Head
	cmd := t.gate.command(t.path, args...)
	cmd.Dir, cmd.Stderr = "", &output
	err = t.gate.Run(ctx, cmd)
	return output.String(), err
}

func (g *Gate) preconditionChecks(ctx context.Context) (checks []check) {
	for _, p := range g.Needs.Preconditions {
		path := bounded.Call(ctx, g.Timeout, "", func(context.Context) string { return g.findRelease(p) })
		if path == "" {
			continue
		}
		checks = append(checks, func(ctx context.Context) catalog.Finding {
			return bounded.Call(ctx, g.Timeout, p.Untried, func(ctx context.Context) catalog.Finding { return p.Check(ctx, Trial{g, path}) })
		})
	}
	return checks
}

// findRelease returns the path of the precondition's program, or "" if that is missing or may be a user's script.
func (g *Gate) findRelease(p Precondition) string {
	name := p.Program
	if strings.Contains(name, "/") {
		name = absolute(name)
	}
	path, found := g.lookPath(name)
	target, err := filepath.EvalSymlinks(path)
	if found && err == nil && (strings.Contains(target, "/node_modules/"+p.Package+"/") || isCompiled(target)) {
		return path
	}
	return ""
}

func isCompiled(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic := make([]byte, 4)
	_, err = file.Read(magic)
	return err == nil && string(magic) == "\x7fELF"
}
