package probes

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// CapabilitySudo is root through sudo with no prompt.
const CapabilitySudo = "sudo"

// capabilityTimeout is short because a capability fails no gate, and sudo can
// stall on looking up the host's name.
const capabilityTimeout = 5 * time.Second

// Capabilities probes what the sandbox lets a process do. The agent's own policy may allow less.
// It uses Workspace, Environ, Needs, Timeout and Run.
func (g Gate) Capabilities(ctx context.Context) map[string]report.Capability {
	g.fillDefaults()
	late := unknown(catalog.CapabilityProbeTimedOut)
	found := map[string]report.Capability{}
	var mu sync.Mutex
	var probing sync.WaitGroup
	for name, probe := range map[string]func(context.Context) report.Capability{
		report.CapabilityBrowser: g.probeBrowser,
		report.CapabilityFile:    g.probeFile,
		report.CapabilityProcess: g.probeProcess,
		CapabilitySudo:           g.probeSudo,
	} {
		probing.Go(func() {
			capability := within(ctx, min(g.Timeout, capabilityTimeout), late, probe)
			mu.Lock()
			defer mu.Unlock()
			found[name] = capability
		})
	}
	probing.Wait()
	return found
}

func available(why catalog.Phrase) report.Capability {
	return report.Capability{State: report.Available, Reason: string(why)}
}

func unavailable(why catalog.Phrase) report.Capability {
	return report.Capability{State: report.Unavailable, Reason: string(why)}
}

func unknown(why catalog.Phrase) report.Capability {
	return report.Capability{State: report.Unknown, Reason: string(why)}
}

func (g *Gate) probeBrowser(context.Context) report.Capability {
	switch path, found := FindBrowser(g.Environ, g.Needs.Browser); {
	case found:
		return report.Capability{State: report.Available, Reason: catalog.CapabilityBrowserFound.Fill(catalog.Facts{Name: filepath.Base(path)})}
	case g.Needs.Browser != "":
		return unavailable(catalog.CapabilityBrowserWrongPath)
	default:
		return unavailable(catalog.CapabilityBrowserNone)
	}
}

func (g *Gate) probeFile(context.Context) report.Capability {
	switch tryWrite(nearestFolder(g.Workspace)) {
	case WriteOK:
		return available(catalog.CapabilityFileWritten)
	case WriteNoRoom:
		return unavailable(catalog.CapabilityFileNoRoom)
	default:
		return unavailable(catalog.CapabilityFileReadOnly)
	}
}

func (g *Gate) probeProcess(ctx context.Context) report.Capability {
	shell, found := g.lookPath("/bin/sh")
	if !found {
		shell, found = g.lookPath("sh")
	}
	switch {
	case !found:
		return unavailable(catalog.CapabilityProcessNoShell)
	case g.runOnTerminal(ctx, shell) == nil:
		return available(catalog.CapabilityProcessOnPTY)
	case g.Run(ctx, g.command(shell, "-c", ":")) == nil:
		return available(catalog.CapabilityProcessNoPTY)
	default:
		return unavailable(catalog.CapabilityProcessFailed)
	}
}

func (g *Gate) runOnTerminal(ctx context.Context, shell string) error {
	controller, terminal, err := pty.Open()
	if err != nil {
		return err
	}
	defer controller.Close()
	defer terminal.Close()
	cmd := g.command(shell, "-c", "test -t 0")
	cmd.Stdin, cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return g.Run(ctx, cmd)
}

func (g *Gate) probeSudo(ctx context.Context) report.Capability {
	if os.Geteuid() == 0 {
		return available(catalog.CapabilitySudoRoot)
	}
	sudo, found := g.lookPath("sudo")
	if !found {
		return unavailable(catalog.CapabilitySudoMissing)
	}
	// With a command, -k ignores a password typed a moment ago and leaves it cached.
	cmd := g.command(sudo, "-n", "-k", "true")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if g.Run(ctx, cmd) != nil {
		return unavailable(catalog.CapabilitySudoRefuses)
	}
	return available(catalog.CapabilitySudoWorks)
}
