package probes

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/probes/internal/capture"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// CapabilitySudo names the capability of becoming root through sudo, with no prompt.
const CapabilitySudo = "sudo"

// capabilityTimeout limits each capability probe. It is short because a capability fails
// no gate, and sudo can stall on looking up the host's name.
const capabilityTimeout = 5 * time.Second

// Capabilities probes what the sandbox lets a process do. The agent's own policy may allow less.
// It uses Workspace, Environ, Needs, Timeout and Run.
func (g Gate) Capabilities(ctx context.Context) map[string]report.Capability {
	g.fillDefaults()
	timedOut := unknown(catalog.CapabilityProbeTimedOut)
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
			capability := bounded.Call(ctx, min(g.Timeout, capabilityTimeout), timedOut, probe)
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
	if !found {
		return unavailable(catalog.CapabilityProcessNoShell)
	}
	onTerminal := g.runOnTerminal(ctx, shell)
	if onTerminal == nil {
		return available(catalog.CapabilityProcessOnPTY)
	}
	log.Printf("cannot run a shell on a terminal: %v", onTerminal)
	switch plain := g.Run(ctx, g.command(shell, "-c", ":")); {
	case capture.Killed(onTerminal), capture.Killed(plain):
		return unknown(catalog.CapabilityProbeNoAnswer)
	case plain == nil:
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
	return g.runSudo(ctx)
}

func (g *Gate) runSudo(ctx context.Context) report.Capability {
	sudo, found := g.lookPath("sudo")
	if !found {
		return unavailable(catalog.CapabilitySudoMissing)
	}
	// With a command, -k ignores a password typed a moment ago and leaves it cached.
	cmd := g.command(sudo, "-n", "-k", "true")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := g.Run(ctx, cmd)
	switch code, answered := capture.ExitCode(err); {
	case !answered:
		log.Printf("cannot probe sudo: %v", err)
		return unknown(catalog.CapabilityProbeNoAnswer)
	case code != 0:
		return unavailable(catalog.CapabilitySudoRefuses)
	default:
		return available(catalog.CapabilitySudoWorks)
	}
}
