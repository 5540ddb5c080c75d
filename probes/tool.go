package probes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/version"
	"github.com/clawguest/clawguest/probes/internal/capture"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/redact"
)

// Tool is a program that the agent needs.
type Tool struct {
	name string
	// minimum is the oldest version that will do, or "" for any.
	minimum string
	// versions, if set, is the range that the agent's own package allows. It is a pointer so that tools compare.
	versions *version.Range
}

// ParseTool reads a program's name or path, with an optional minimum: "node>=22.19".
func ParseTool(spec string) (Tool, error) {
	name, minimum, hasMinimum := strings.Cut(spec, ">=")
	tool := Tool{name: strings.TrimSpace(name)}
	odd := func(c rune) bool {
		return !unicode.IsGraphic(c) || unicode.IsSpace(c) || strings.ContainsRune("<>=,", c)
	}
	if tool.name == "" || strings.ContainsFunc(tool.name, odd) {
		return Tool{}, fmt.Errorf("cannot use tool %q: write one name with an optional minimum, such as git or 'node>=22.19'", redact.Text(spec))
	}
	if hasMinimum {
		tool.minimum = parseVersion(strings.TrimPrefix(strings.TrimSpace(minimum), "v"))
		if tool.minimum == "" {
			return Tool{}, fmt.Errorf("cannot use tool %q: write the minimum as numbers and dots, such as 'node>=22.19'", redact.Text(spec))
		}
	}
	return tool, nil
}

// ToolInRange is a program whose version must lie in a range.
func ToolInRange(name string, versions version.Range) Tool {
	return Tool{name: name, minimum: versions.Least(), versions: &versions}
}

// String is the spec that [ParseTool] accepts.
func (t Tool) String() string {
	if t.minimum == "" {
		return t.name
	}
	return t.name + ">=" + t.minimum
}

func (g *Gate) toolChecks() (checks []check) {
	wanted := slices.Concat(g.Tools, g.Needs.Tools)
	var tools []Tool
	for _, tool := range wanted {
		if i := slices.IndexFunc(tools, func(t Tool) bool { return t.name == tool.name }); i < 0 {
			tools = append(tools, tool)
		} else {
			tools[i].versions = cmp.Or(tool.versions, tools[i].versions)
			if version.Compare(tools[i].minimum, tool.minimum) < 0 {
				tools[i].minimum = tool.minimum
			}
		}
	}
	for _, tool := range tools {
		facts := catalog.Facts{Subject: "tool " + tool.name, Name: tool.name, Other: tool.minimum}
		timedOut := catalog.GateToolTimedOut.Finding(facts)
		if tool.minimum != "" {
			timedOut = catalog.GateToolVersionUnknown.Finding(facts)
		}
		checks = append(checks, func(ctx context.Context) catalog.Finding {
			return bounded.Call(ctx, g.Timeout, timedOut, func(ctx context.Context) catalog.Finding { return g.checkTool(ctx, tool, facts) })
		})
	}
	return checks
}

// sidecarChecks returns a check of each sidecar's program. As in the supervisor, a relative
// path is relative to the working folder.
func (g *Gate) sidecarChecks() (checks []check) {
	for _, name := range slices.Sorted(maps.Keys(g.Sidecars)) {
		facts := catalog.Facts{Subject: "sidecar " + name, Name: name}
		checks = append(checks, func(ctx context.Context) catalog.Finding {
			return bounded.Call(ctx, g.Timeout, catalog.GateSidecarTimedOut.Finding(facts), func(context.Context) catalog.Finding {
				if _, err := exec.LookPath(g.Sidecars[name]); err != nil && !errors.Is(err, exec.ErrDot) {
					return catalog.GateSidecarMissing.Finding(facts)
				}
				return catalog.GateToolFound.Pass(facts)
			})
		})
	}
	return checks
}

func (g *Gate) checkTool(ctx context.Context, tool Tool, facts catalog.Facts) catalog.Finding {
	path, found := g.lookPath(tool.name)
	switch {
	case !found:
		return catalog.GateToolMissing.Finding(facts)
	case tool.minimum == "":
		return catalog.GateToolFound.Pass(facts)
	}
	cmd := g.command(path, versionArguments(filepath.Base(path))...)
	var stdout, stderr capture.Head
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := g.Run(ctx, cmd); err != nil {
		if _, answered := capture.ExitCode(err); answered || ctx.Err() != nil {
			return catalog.GateToolVersionUnknown.Finding(facts)
		}
		log.Printf("cannot get the version of tool %s: %v", redact.Text(tool.name), err)
		if capture.Killed(err) || outOfResources(err) {
			return catalog.GateToolVersionUnknown.Finding(facts)
		}
		return catalog.GateToolBroken.Finding(facts)
	}
	installed := findVersion(stdout.String())
	if installed == "" {
		installed = findVersion(stderr.String())
	}
	switch {
	case installed == "":
		return catalog.GateToolVersionUnknown.Finding(facts)
	case tool.versions != nil && !tool.versions.Holds(installed):
		facts.Name, facts.Other = facts.Name+" "+installed, tool.versions.String()
		if version.Compare(installed, tool.versions.Least()) < 0 {
			return catalog.GateToolBelowRange.Finding(facts)
		}
		return catalog.GateToolUnsupported.Finding(facts)
	case version.Compare(installed, tool.minimum) < 0:
		facts.Name += " " + installed
		return catalog.GateToolTooOld.Finding(facts)
	default:
		facts.Other = installed
		return catalog.GateToolVersion.Pass(facts)
	}
}

// outOfResources reports whether a program could not be started for lack of memory,
// processes or descriptors, which is no fault of the program.
func outOfResources(err error) bool {
	return errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

// versionArguments returns the arguments that make a program print its version. An unknown
// program gets only --version, since a task runner such as make would run the word "version".
func versionArguments(program string) []string {
	switch program {
	case "go", "openssl", "helm", "zig":
		return []string{"version"}
	case "kubectl":
		return []string{"version", "--client"}
	case "java", "javac", "ffmpeg":
		return []string{"-version"}
	case "ssh", "tmux":
		return []string{"-V"}
	case "unzip", "lua":
		return []string{"-v"}
	default:
		return []string{"--version"}
	}
}

// command prepares a probe in the agent's environment. It runs in "/", since the files
// of a checkout could influence a version manager.
func (g *Gate) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env = "/", append([]string{}, g.Environ...)
	return cmd
}

// lookPath searches the agent's PATH. It skips relative entries, through
// which a checkout could supply the program.
func (g *Gate) lookPath(name string) (string, bool) {
	if strings.Contains(name, "/") {
		path := resolve(g.Workspace, name)
		return path, executable(path)
	}
	search, set := g.environ().Lookup("PATH")
	if !set {
		search = "/usr/local/bin:/usr/bin:/bin"
	}
	for _, dir := range filepath.SplitList(search) {
		if path := filepath.Join(dir, name); filepath.IsAbs(path) && executable(path) {
			return path, true
		}
	}
	return "", false
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil
}

func (g *Gate) envChecks() (checks []check) {
	// A name given as NAME=value by mistake must not put the value in a report.
	names := make([]string, len(g.Env))
	for i, name := range g.Env {
		names[i], _, _ = strings.Cut(name, "=")
	}
	for _, name := range distinct(names) {
		checks = append(checks, func(context.Context) catalog.Finding {
			facts := catalog.Facts{Subject: "env " + name, Name: name}
			switch value, set := g.environ().Lookup(name); {
			case !set:
				return catalog.GateEnvUnset.Finding(facts)
			case strings.TrimSpace(value) == "":
				return catalog.GateEnvEmpty.Finding(facts)
			default:
				return catalog.GateEnvSet.Pass(facts)
			}
		})
	}
	return checks
}
